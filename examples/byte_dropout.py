"""An intervention of one's own: while training, blank out the embedding of some bytes."""

from dataclasses import dataclass

import torch

from bytelab import Intervention, Weight


@dataclass(frozen=True)
class ByteDropout(Intervention):
    rate: float = 0.1

    training_only = True

    def weights(self, sizes):
        return {"blank": Weight((sizes.width,))}

    def embed(self, x, batch, weights):
        dropped = torch.rand(batch.inputs.shape, device=x.device) < self.rate
        return torch.where(dropped[..., None], weights["blank"], x)
