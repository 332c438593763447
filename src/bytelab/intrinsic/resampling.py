"""Bootstrap weights. They depend only on the number of units, so scores of two tokenizers are paired."""

import numpy as np
from scipy.special import ndtri, stdtrit

REPLICATES = 200
MIN_UNITS = 5


def weights(units: int, stream: int = 0) -> np.ndarray:
    """[1 + replicates, units]: first the data as they are. Too few units get no replicates."""
    if units < MIN_UNITS:
        return np.vstack([np.ones(units), np.full((REPLICATES, units), np.nan)])
    rng = np.random.default_rng(stream)
    drawn = [np.bincount(rng.integers(units, size=units), minlength=units) for _ in range(REPLICATES)]
    return np.vstack([np.ones(units), *drawn])


def widened(draws: np.ndarray, units: int) -> np.ndarray:
    """Spread the replicates about the estimate as Student's t would. From few units they lie too close to it."""
    if units < MIN_UNITS:
        return draws
    return draws[0] + (draws - draws[0]) * (units / (units - 1)) ** 0.5 * stdtrit(units - 1, 0.975) / ndtri(0.975)


def ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    return top / np.where(bottom > 0, bottom, np.nan)
