"""H3: knowing where a subword ends helps. Add an embedding for "this byte ends a subword"."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from bytelab.interventions.flags import ReadsFlags
from bytelab.interventions.hooks import Batch, Pieces, Sizes, Weight, Weights

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True)
class EndFlags(ReadsFlags):
    def weights(self, sizes: Sizes) -> dict[str, Weight]:
        return {"flag": Weight((sizes.width,)), **super().weights(sizes)}

    def embed(self, x: Tensor, batch: Batch, weights: Weights) -> Tensor:
        return x + batch.pieces.input_ends[..., None] * weights["flag"]

    def paid_flags(self, pieces: Pieces) -> Tensor:
        return pieces.target_ends
