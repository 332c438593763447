"""Embeddings that know each token's spelling: add one vector for each of its first bytes, by place."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F

from bytelab import Intervention, Weight


@dataclass(frozen=True)
class Spelling(Intervention):
    places: int = 8

    def weights(self, sizes):
        return {"letters": Weight((self.places * 257, sizes.width))}

    def embed(self, x, batch, weights):
        spelt = batch.spelling(batch.inputs)[..., : self.places]  # [rows, tokens, bytes], padded with 256
        rows = spelt + 257 * torch.arange(spelt.shape[-1], device=x.device)
        return x + (F.embedding(rows, weights["letters"]) * (spelt < 256)[..., None]).sum(-2)
