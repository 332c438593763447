"""H7: predicting a subword teaches more than a byte. At a subword's last byte, predict the next subword's id."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from bytelab.interventions.hooks import Batch, Intervention, Prediction, Sizes, Weight, Weights

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True)
class PredictSubword(Intervention):
    byte_weight: float = 0.0  # how much of the byte loss to keep beside it

    revision = 2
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
        from bytelab.model.operations import cross_entropy, project

        # The head runs at every position and is masked, since a compiled step needs the same shapes every time.
        nats = cross_entropy(project(prediction.hidden, weights["head"]), batch.per_position(batch.pieces.next_ids))
        ends = batch.per_position(batch.pieces.input_ends)
        return self.byte_weight * loss + (nats * ends).sum() / ends.sum().clamp_min(1)
