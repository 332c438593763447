"""The Byte Latent Transformer (Pagnoni et al. 2025), without hash embeddings.

A row has a fixed number of patch slots. Patches beyond them skip the global model; their bytes still pass
through the encoder and the decoder, see the last patch that did fit, and are scored.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from bytelab.config.specs import LocalSpec, ModelSpec
from bytelab.model.layers import Block, Norm, linear, rotation


def _sum_by(values: Tensor, groups: Tensor, count: int) -> Tensor:
    return values.new_zeros(count, *values.shape[1:]).index_add(0, groups, values)


def _with_spare(x: Tensor) -> Tensor:
    """Append the zero entry that index -1 stands for: no patch."""
    return F.pad(x, (0, 0, 0, 0, 0, 1))


class Pool(nn.Module):
    """Each piece of a patch attends to that patch's bytes. A byte meets one patch, so the cost is linear."""

    def __init__(self, local: LocalSpec) -> None:
        super().__init__()
        self.heads = local.heads
        self.patch_norm, self.byte_norm = Norm(local.width), Norm(local.width)
        self.query, self.key, self.value, self.cross_out = (linear(local.width, local.width) for _ in range(4))

    def forward(self, patches: Tensor, x: Tensor, owner: Tensor) -> Tensor:
        """patches [slots, pieces, width], x [bytes, width], and owner [bytes]: a slot, or `slots` for none."""
        count, normed = len(patches) + 1, self.byte_norm(x)
        q = _with_spare(self.query(self.patch_norm(patches))).index_select(0, owner).unflatten(-1, (self.heads, -1))
        k, v = (project(normed).unflatten(-1, (1, self.heads, -1)) for project in (self.key, self.value))
        scores = (q * k).sum(-1, keepdim=True).float() * q.shape[-1] ** -0.5
        spread = owner.view(-1, 1, 1, 1).expand_as(scores)
        peaks = scores.new_full((count, *scores.shape[1:]), -torch.inf).scatter_reduce(
            0, spread, scores.detach(), "amax"
        )
        weights = (scores - peaks.index_select(0, owner)).exp()
        # A patch's weights sum to 1 or more; the floor only serves empty slots.
        mixed = _sum_by(weights * v, owner, count) / _sum_by(weights, owner, count).clamp_min(0.5)
        return patches + self.cross_out(mixed[:-1].flatten(-2))


class Unpool(nn.Module):
    """Each byte attends to the pieces of one patch. With one piece there is nothing to choose, so no queries."""

    def __init__(self, local: LocalSpec) -> None:
        super().__init__()
        self.heads, self.selects = local.heads, local.pieces > 1
        self.patch_norm = Norm(local.width)
        self.value, self.cross_out = linear(local.width, local.width), linear(local.width, local.width)
        if self.selects:
            self.byte_norm = Norm(local.width)
            self.query, self.key = linear(local.width, local.width), linear(local.width, local.width)

    def forward(self, x: Tensor, patches: Tensor, seen: Tensor) -> Tensor:
        """x [bytes, width], patches [slots, pieces, width], and seen [bytes]: a slot, or `slots` for none."""
        normed = self.patch_norm(patches)

        def per_byte(project: nn.Module) -> Tensor:
            return _with_spare(project(normed)).index_select(0, seen).unflatten(-1, (self.heads, -1))

        v = per_byte(self.value)
        if self.selects:
            q = self.query(self.byte_norm(x)).unflatten(-1, (1, self.heads, -1))
            v = v * ((q * per_byte(self.key)).sum(-1, keepdim=True) * q.shape[-1] ** -0.5).softmax(1)
        return x + self.cross_out(v.sum(1).flatten(1))


class LatentModel(nn.Module):
    def __init__(self, spec: ModelSpec, slots: int) -> None:
        super().__init__()
        assert spec.local
        local = self.local = spec.local
        self.slots, self.head_width = slots, spec.width // spec.heads
        state_width = local.pieces * local.width
        self.embedding = nn.Embedding(spec.symbols + 1, local.width)
        self.piece_embedding = nn.Parameter(torch.empty(local.pieces, local.width))
        self.encoder, self.decoder = (
            nn.ModuleList(Block(local.width, local.heads, local.window) for _ in range(local.layers)) for _ in range(2)
        )
        self.pools = nn.ModuleList(Pool(local) for _ in range(local.layers))
        self.unpools = nn.ModuleList(Unpool(local) for _ in range(local.layers))
        self.blocks = nn.ModuleList(Block(spec.width, spec.heads) for _ in range(spec.layers))
        self.to_global = nn.Identity() if state_width == spec.width else linear(state_width, spec.width)
        self.from_global = nn.Identity() if state_width == spec.width else linear(spec.width, state_width)
        self.norm = Norm(local.width)
        self.head = linear(local.width, spec.symbols)

    def routes(self, patch_ends: Tensor) -> tuple[Tensor, Tensor]:
        """For each byte, the slot of the patch that it is in, and that of the last finished patch."""
        rows = len(patch_ends)
        first_slot = self.slots * torch.arange(rows, device=patch_ends.device)[:, None]
        finished = patch_ends.cumsum(1)
        own = finished - patch_ends.long()
        owner = torch.where(own < self.slots, first_slot + own, rows * self.slots)
        seen = torch.where(finished > 0, first_slot + finished.clamp_max(self.slots) - 1, rows * self.slots)
        return owner.flatten(), seen.flatten()

    def forward(self, x: Tensor, positions: Tensor, patch_ends: Tensor) -> Tensor:
        """x [rows, length, local width]; patch_ends [rows, length] marks the inputs that finish a patch."""
        rows, slots = len(x), len(x) * self.slots
        owner, seen = self.routes(patch_ends)
        turn = rotation(positions, self.local.width // self.local.heads)
        for layer, (block, pool) in enumerate(zip(self.encoder, self.pools, strict=True)):
            x = block(x, turn)
            if layer == 0:
                sizes = _sum_by(x.new_ones(len(owner), 1), owner, slots + 1).clamp_min(1)
                patches = (_sum_by(x.flatten(0, 1), owner, slots + 1) / sizes)[:-1, None] + self.piece_embedding
            patches = pool(patches, x.flatten(0, 1), owner)

        state = self.to_global(patches.reshape(rows, self.slots, -1))
        global_turn = rotation(torch.arange(self.slots, device=x.device)[None], self.head_width)
        for block in self.blocks:
            state = block(state, global_turn)
        patches = self.from_global(state).reshape(patches.shape)

        for block, unpool in zip(self.decoder, self.unpools, strict=True):
            x = block(unpool(x.flatten(0, 1), patches, seen).view_as(x), turn)
        return self.norm(x)
