"""H4: knowing where a subword starts helps. Add an embedding for "this byte starts a subword"."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from bytelab.interventions.flags import EmbedsFlags
from bytelab.interventions.hooks import Pieces

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True)
class StartFlags(EmbedsFlags):
    def flagged(self, pieces: Pieces) -> Tensor:
        return pieces.input_starts
