"""The Byte Latent Transformer (Pagnoni et al. 2025), without hash embeddings.

A row has a fixed number of patch slots. Patches beyond them skip the global model; their bytes still pass
through the encoder and the decoder, see the last patch that did fit, and are scored.
"""

import torch
from torch import Tensor, nn

from bytelab.config.specs import LocalSpec, ModelSpec
from bytelab.model.layers import Context, Linear, Norm, Stack, trunk
from bytelab.model.operations import bytes_over_pieces, patch_attention, per_byte, pieces_over_bytes, sum_by


class Pool(nn.Module):
    """Each piece of a patch attends to that patch's bytes. A byte meets one patch, so the cost is linear."""

    def __init__(self, local: LocalSpec) -> None:
        super().__init__()
        self.heads = local.heads
        self.patch_norm, self.byte_norm = Norm(local.width), Norm(local.width)
        self.query, self.key, self.value, self.cross_out = (Linear(local.width, local.width) for _ in range(4))

    def forward(self, patches: Tensor, x: Tensor, owner: Tensor) -> Tensor:
        """patches [slots, pieces, width], x [bytes, width], and owner [bytes]: a slot, or `slots` for none."""
        query, normed = self.query(self.patch_norm(patches)), self.byte_norm(x)
        return patches + self.cross_out(
            pieces_over_bytes(query, self.key(normed), self.value(normed), owner, self.heads)
        )


class Unpool(nn.Module):
    """Each byte attends to the pieces of one patch. With one piece there is nothing to choose, so no queries."""

    def __init__(self, local: LocalSpec) -> None:
        super().__init__()
        self.heads, self.selects = local.heads, local.pieces > 1
        self.patch_norm = Norm(local.width)
        self.value, self.cross_out = Linear(local.width, local.width), Linear(local.width, local.width)
        if self.selects:
            self.byte_norm = Norm(local.width)
            self.query, self.key = Linear(local.width, local.width), Linear(local.width, local.width)

    def forward(self, x: Tensor, patches: Tensor, latest: Tensor) -> Tensor:
        """x [bytes, width], patches [slots, pieces, width], and latest [bytes]: a slot, or `slots` for none."""
        normed = self.patch_norm(patches)
        if not self.selects:
            return x + self.cross_out(per_byte(self.value(normed), latest, self.heads).flatten(1))
        query = self.query(self.byte_norm(x))
        return x + self.cross_out(bytes_over_pieces(query, self.key(normed), self.value(normed), latest, self.heads))


class LatentModel(nn.Module):
    def __init__(self, spec: ModelSpec, slots: int) -> None:
        super().__init__()
        assert spec.local
        local, self.slots = spec.local, slots
        state_width = local.pieces * local.width
        self.embedding = nn.Embedding(spec.inputs, local.width)
        self.piece_embedding = nn.Parameter(torch.empty(local.pieces, local.width))
        self.encoder, self.decoder = (
            Stack(local.width, local.layers, local.heads, local.window, rope_base=spec.rope_base) for _ in range(2)
        )
        self.pools = nn.ModuleList(Pool(local) for _ in range(local.layers))
        self.unpools = nn.ModuleList(Unpool(local) for _ in range(local.layers))
        self.blocks = trunk(spec)
        self.to_global = nn.Identity() if state_width == spec.width else Linear(state_width, spec.width)
        self.from_global = nn.Identity() if state_width == spec.width else Linear(spec.width, state_width)
        self.norm = Norm(local.width)
        self.head = Linear(local.width, spec.outputs)

    @staticmethod
    def routes(patch_ends: Tensor, room: Tensor, none: int) -> tuple[Tensor, Tensor]:
        """For each byte, the slot of the patch that it is in, and that of the last finished patch."""
        first_slot, room = (room.cumsum(0) - room)[:, None], room[:, None]
        finished = patch_ends.cumsum(1)
        own = finished - patch_ends.long()
        owner = torch.where(own < room, first_slot + own, none)
        latest = torch.where(finished > 0, first_slot + finished.minimum(room) - 1, none)
        return owner.flatten(), latest.flatten()

    def forward(self, x: Tensor, context: Context) -> Tensor:
        """x [rows, length, local width]. Interventions reach the blocks over bytes, and not the global ones."""
        patch_ends, blocks = context.patch_ends, self.blocks
        assert patch_ends is not None
        room, slots, over_patches = patch_attention(patch_ends, self.slots, blocks.head_width, blocks.rope_base)
        owner, latest = self.routes(patch_ends, room, slots)
        over_bytes = self.encoder.attention(len(x), context)
        flat = x.flatten(0, 1)
        for layer, (block, pool) in enumerate(zip(self.encoder, self.pools, strict=True)):
            flat = context.after(block(flat, over_bytes), layer)
            if layer == 0:
                sizes = sum_by(flat.new_ones(len(owner), 1), owner, slots + 1).clamp_min(1)
                patches = (sum_by(flat, owner, slots + 1) / sizes)[:-1, None] + self.piece_embedding
            patches = pool(patches, flat, owner)

        state = self.to_global(patches.flatten(1))
        for block in self.blocks:
            state = block(state, over_patches)
        patches = self.from_global(state).view_as(patches)

        for layer, (block, unpool) in enumerate(zip(self.decoder, self.unpools, strict=True), len(self.encoder)):
            flat = context.after(block(unpool(flat, patches, latest), over_bytes), layer)
        return self.norm(flat).view_as(x)
