"""H7: predicting a subword teaches more than a byte. At every byte, predict the next subword from a second head."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from bytelab.interventions.hooks import Batch, Intervention, Prediction, Sizes, Weight, Weights

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True)
class PredictSubword(Intervention):
    byte_weight: float = 0.0  # how much of the byte loss to keep beside it

    uses_boundaries = True
    uses_subword_ids = True
    training_only = True
    default_until = 0.5
    order = 1

    def weights(self, sizes: Sizes) -> dict[str, Weight]:
        return {"head": Weight((sizes.subwords, sizes.width), 0.5 * sizes.width**-0.5)}

    def flops(self, sizes: Sizes) -> float:
        return 2 * sizes.width * sizes.subwords

    def loss(self, loss: Tensor, prediction: Prediction, batch: Batch, weights: Weights) -> Tensor:
        from bytelab.model.operations import cross_entropy

        nats = cross_entropy(prediction.hidden @ weights["head"].T, batch.per_position(batch.pieces.next_ids))
        return self.byte_weight * loss + nats.mean()
