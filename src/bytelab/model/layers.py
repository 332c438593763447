"""Llama 3's block: RMSNorm, rotary positions, fused attention and SwiGLU."""

import hashlib

import torch
from torch import Tensor, nn

from bytelab.model.counts import EMBEDDING_DEVIATION, MATRIX_GAIN, BlockShape
from bytelab.model.operations import Sight, project, rms_norm, self_attention, swiglu


def generator_for(seed: int, name: str) -> torch.Generator:
    """A stream of its own for each named tensor, so that adding one leaves the others as they were."""
    key = hashlib.blake2b(f"{seed} {name}".encode(), digest_size=7).digest()
    return torch.Generator().manual_seed(int.from_bytes(key, "little"))


class Linear(nn.Linear):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        return project(x, self.weight)


class Norm(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(width))

    def forward(self, x: Tensor) -> Tensor:
        return rms_norm(x, self.weight)


class Block(nn.Module):
    def __init__(self, shape: BlockShape) -> None:
        super().__init__()
        width, kv_width, feed_forward = shape
        self.attention_norm, self.mlp_norm = Norm(width), Norm(width)
        self.query_key = Linear(width, width + kv_width)
        self.value = Linear(width, kv_width)
        self.attention_out = Linear(width, width)
        self.gate, self.up = Linear(width, feed_forward), Linear(width, feed_forward)
        self.mlp_out = Linear(feed_forward, width)

    def forward(self, x: Tensor, seen: Sight) -> Tensor:
        """x [rows · length, width]."""
        normed = self.attention_norm(x)
        x = x + self.attention_out(self_attention(self.query_key(normed), self.value(normed), seen))
        normed = self.mlp_norm(x)
        return x + self.mlp_out(swiglu(self.gate(normed), self.up(normed)))


@torch.no_grad()
def initialize(model: nn.Module, seed: int, depth: int) -> None:
    """Matrices scale with their fan-in, and those that write to the residual stream with the depth too."""
    for name, weight in model.named_parameters():
        if weight.ndim == 1:
            weight.fill_(1)
            continue
        deviation = MATRIX_GAIN / weight.shape[1] ** 0.5
        if "embedding" in name:
            deviation = EMBEDDING_DEVIATION
        elif name.endswith("_out.weight"):
            deviation /= (2 * depth) ** 0.5
        weight.normal_(0, deviation, generator=generator_for(seed, name))
