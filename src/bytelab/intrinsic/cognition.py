"""Whether what splits into few pieces is recognised faster and better (Beinborn and Pinter 2023)."""

import numpy as np

from bytelab.corpus.text import Text
from bytelab.intrinsic.resampling import ratio, weights
from bytelab.intrinsic.resources import Stimulus
from bytelab.segment.encoder import Encoder


def _correlation(w: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    x, y = x - x.mean(), y - y.mean()
    mean_x, mean_y, xx, yy, xy = (w @ np.stack([x, y, x * x, y * y, x * y], 1) / len(x)).T
    spread = (xx - mean_x**2) * (yy - mean_y**2)
    return ratio(xy - mean_x * mean_y, np.sqrt(np.where(spread > 1e-20, spread, 0)))


def _mean_size(correlations: list[np.ndarray], like: np.ndarray) -> np.ndarray:
    known = [np.abs(draws) for draws in correlations if np.isfinite(draws[0])]
    return np.mean(known, 0) if known else np.full_like(like, np.nan)


def cognition_draws(stimuli: list[Stimulus], encoder: Encoder) -> dict[str, np.ndarray]:
    """Each correlation that the data allow, their mean size, and the same with length partialled out."""
    draws, partial = {}, []
    for kind, is_word in (("words", True), ("nonwords", False)):
        if len(chosen := [stimulus for stimulus in stimuli if stimulus.is_word == is_word]) < 2:
            continue
        text = Text.of(" " + stimulus.spelling for stimulus in chosen)
        length = np.array([len(stimulus.spelling) for stimulus in chosen], float)
        chunkability = 1 - np.diff(encoder.segment(text).document_offsets(text)) / length
        w = weights(len(chosen), is_word)
        with_length = np.nan_to_num(_correlation(w, chunkability, length))
        for measure in ("rt", "accuracy"):
            values = np.array([getattr(stimulus, measure) for stimulus in chosen])
            r = draws[f"{kind}_{measure}"] = _correlation(w, chunkability, values)
            other = np.nan_to_num(_correlation(w, values, length))
            partial.append(
                ratio(r - with_length * other, np.sqrt(np.maximum(0, (1 - with_length**2) * (1 - other**2))))
            )
    return {"score": _mean_size(list(draws.values()), r), "score_without_length": _mean_size(partial, r), **draws}
