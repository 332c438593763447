"""H1: a large vocabulary adds cheap parameters. Add hashed embeddings of the last n bytes to the input."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from bytelab.interventions.hooks import Batch, Intervention, Sizes, Weight, Weights

if TYPE_CHECKING:
    from torch import Tensor


_PRIME = 2**31 - 1  # products of two residues fit in 64 bits


@dataclass(frozen=True)
class NgramEmbeddings(Intervention):
    rows: int = 2048  # of the one table that all lengths and hashes share
    lengths: tuple[int, ...] = (2, 3, 4)
    hashes: int = 2

    def __post_init__(self) -> None:
        if min(self.rows, self.hashes, min(self.lengths, default=0)) < 1:
            raise ValueError("rows, hashes and every length must be 1 or more")

    def weights(self, sizes: Sizes) -> dict[str, Weight]:
        return {"table": Weight((self.rows, sizes.width))}

    def embed(self, x: Tensor, batch: Batch, weights: Weights) -> Tensor:
        import torch
        import torch.nn.functional as F

        longest, size = max(self.lengths), batch.inputs.shape[1]
        history = F.pad(batch.inputs + 1, (longest - 1, 0))  # zero stands for a byte before the row
        multipliers = 1_000_003 + 7_368_787 * torch.arange(1, self.hashes + 1, device=x.device)
        hashed, rows = multipliers, []
        for length in range(1, longest + 1):
            hashed = (hashed + history[:, longest - length :][:, :size, None]) * multipliers % _PRIME
            if length in self.lengths:
                rows.append(hashed % self.rows)
        bags = torch.cat(rows, -1).flatten(0, 1)
        return x + F.embedding_bag(bags, weights["table"], mode="sum").view_as(x) / bags.shape[1] ** 0.5
