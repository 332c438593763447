"""H-Net (Hwang, Wang and Gu, arXiv 2507.07955): a model family that learns where to cut bytes into chunks.

A byte encoder's states decide where the global model runs. The paper's local layers are Mamba-2; these are attention.
"""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import nn

from bytelab import Family, Output, Stack


@dataclass(frozen=True)
class HNet(Family):
    bytes_per_chunk: float = 4
    window_bytes: int = 16  # that the encoder and the decoder attend to
    ratio_weight: float = 0.03

    def __post_init__(self):
        if self.bytes_per_chunk <= 1:
            raise ValueError("bytes_per_chunk must be above 1")

    @property
    def bytes_per_patch(self):
        return self.bytes_per_chunk

    def build(self, model, slots):
        return Network(model, self)

    def flops(self, model, positions, patches):
        local = local_width(model)
        per_byte = 3 * local * local + local * model.outputs  # the router's two matrices, the skip, and the head
        per_chunk = 2 * local * model.width + patches * local  # into and out of the global model, and the smoothing
        stacks = Stack.flops(local, 2, positions, self.window_bytes) + Stack.flops(model.width, model.layers, patches)
        return stacks + 6 * (positions * per_byte + patches * per_chunk)


def local_width(model):
    return 4 * max(2, round(model.width / 8))


def smoothed(z, p):
    """z̄_j = p_j·z_j + (1 − p_j)·z̄_(j−1), for z [rows, chunks, width] and p [rows, chunks], as one product."""
    kept = torch.log1p(-p.clamp(max=1 - 1e-4)).cumsum(1)
    is_earlier = torch.ones(p.shape[1], p.shape[1], dtype=torch.bool, device=p.device).tril()
    shares = (kept[:, :, None] - kept[:, None, :]).masked_fill(~is_earlier, -torch.inf).exp() * p[:, None, :]
    return shares.type_as(z) @ z


class Network(nn.Module):
    def __init__(self, model, options):
        super().__init__()
        self.options, local = options, local_width(model)
        self.embedding = nn.Embedding(model.inputs, local)
        self.encoder = Stack(local, 1, 1, options.window_bytes)
        self.query, self.key, self.skip = (nn.Linear(local, local, bias=False) for _ in range(3))
        self.to_global = nn.Linear(local, model.width, bias=False)
        self.blocks = Stack(model.width, model.layers, model.heads)
        self.from_global = nn.Linear(model.width, local, bias=False)
        self.decoder = Stack(local, 1, 1, options.window_bytes)
        self.norm = nn.RMSNorm(local)
        self.head = nn.Linear(local, model.outputs, bias=False)
        nn.init.eye_(self.query.weight)
        nn.init.eye_(self.key.weight)
        nn.init.zeros_(self.skip.weight)

    def forward(self, x, context):
        h = self.encoder(x, context)  # [rows, bytes, local width]

        # A byte is selected where its state differs from the one before, and a row's first always is.
        similarity = F.cosine_similarity(self.query(h[:, :-1]).float(), self.key(h[:, 1:]).float(), dim=-1)
        p = F.pad((1 - similarity) / 2, (1, 0), value=1.0)  # [rows, bytes]
        selected = p > 0.5

        # The selected states move to the front of their row. Whatever follows them there is never read.
        order = torch.argsort(~selected, dim=1, stable=True)[:, : selected.sum(1).max()]
        chunks = torch.take_along_dim(h, order[..., None], 1)
        z = self.from_global(self.blocks(self.to_global(chunks)))
        latest = torch.take_along_dim(smoothed(z, p.gather(1, order)), selected.cumsum(1)[..., None] - 1, 1)

        confidence = torch.maximum(p, 1 - p)[..., None]
        x = latest * (confidence - confidence.detach() + 1) + self.skip(h)  # a factor of 1, with that gradient
        hidden = self.norm(self.decoder(x.float(), context, first_layer=1))

        n, share, mean = self.options.bytes_per_chunk, selected.float().mean(), p.mean()
        ratio_loss = n / (n - 1) * ((n - 1) * share * mean + (1 - share) * (1 - mean))
        return Output(hidden, self.options.ratio_weight * ratio_loss, selected)
