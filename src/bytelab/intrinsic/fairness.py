"""What a tokenizer asks of each language for the same sentences."""

from collections.abc import Sequence

import numpy as np

from bytelab.intrinsic.resampling import ratio, weights, widened

BLOCK_LINES = 16  # neighbouring sentences are mostly from one article, so they are resampled together


def gini(costs: np.ndarray) -> np.ndarray:
    """Along the last axis: 0 if all languages cost the same, and near 1 if one bears it all."""
    differences = np.abs(costs[..., :, None] - costs[..., None, :]).mean((-1, -2))
    return differences / (2 * costs.mean(-1))


def premium_draws(tokens: Sequence[Sequence[int]]) -> tuple[np.ndarray, np.ndarray]:
    """From each language's tokens per line: its tokens over the first one's [draws, languages], and their Gini."""
    by_line = np.array(tokens).T
    blocks = np.add.reduceat(by_line, np.arange(0, len(by_line), min(BLOCK_LINES, max(1, len(by_line) // 20))))
    totals = weights(len(blocks)) @ blocks
    return widened(ratio(totals, totals[:, :1]), len(blocks)), np.maximum(0, widened(gini(totals), len(blocks)))
