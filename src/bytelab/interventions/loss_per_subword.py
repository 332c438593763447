"""H6: loss per subword is the better objective. Divide the summed byte losses by the number of subwords."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from bytelab.interventions.hooks import Batch, Intervention, Prediction, Weights

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True)
class LossPerSubword(Intervention):
    uses_boundaries = True
    training_only = True
    order = 2  # after the hooks that replace the loss

    def loss(self, loss: Tensor, prediction: Prediction, batch: Batch, weights: Weights) -> Tensor:
        starts = batch.pieces.target_starts
        return loss * starts.numel() / starts.sum().clamp_min(1)
