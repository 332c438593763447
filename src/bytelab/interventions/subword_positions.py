"""H5: distance in subwords is the better position. A byte's rotary position is the index of its subword."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from bytelab.interventions.flags import ReadsFlags
from bytelab.interventions.hooks import Batch

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True)
class SubwordPositions(ReadsFlags):
    """The positions give the start flags away, so it pays for those."""

    def positions(self, positions: Tensor, batch: Batch) -> Tensor:
        return batch.per_position(batch.pieces.input_starts.cumsum(1))
