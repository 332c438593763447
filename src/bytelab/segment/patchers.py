"""Boundaries that need no vocabulary. Whether a byte starts a piece depends only on earlier bytes."""

import numpy as np

from bytelab.corpus.text import Text
from bytelab.segment.segmentation import Segmentation


def _from_flags(text: Text, flags: np.ndarray) -> Segmentation:
    flags[text.offsets[text.offsets < len(flags)]] = True
    return Segmentation(np.flatnonzero(flags))


def after_whitespace(text: Text) -> Segmentation:
    return _from_flags(text, np.roll(np.isin(text.data, list(b" \t\n\r")), 1))


def by_stride(text: Text, rate: float) -> Segmentation:
    within = np.arange(len(text.data)) - np.repeat(text.offsets[:-1], np.diff(text.offsets))
    return _from_flags(text, within // rate != (within - 1) // rate)


def at_random(text: Text, rate: float, seed: int) -> Segmentation:
    return _from_flags(text, np.random.default_rng(seed).random(len(text.data)) < 1 / rate)


def by_entropy(text: Text, entropies: np.ndarray, threshold: float) -> Segmentation:
    """`entropies[i]` is that of the model's prediction for byte i, made before seeing it."""
    return _from_flags(text, entropies > threshold)


def calibrate(text: Text, entropies: np.ndarray, rate: float) -> float:
    """The threshold that gives `rate` bytes a patch on this text, documents' first bytes included."""
    ranked = entropies.astype(np.float32)
    ranked[text.offsets[text.offsets < len(ranked)]] = np.finfo(np.float32).max
    unpatched = len(ranked) - round(len(ranked) / rate)
    return float(np.partition(ranked, unpatched - 1)[unpatched - 1]) if unpatched > 0 else -1.0
