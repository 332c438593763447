"""The minimum of one IsoFLOP curve, and of one budget's surface (Limisiewicz et al., arXiv 2605.01188)."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Vertex:
    """Of a parabola of loss in ln(bytes)."""

    log_bytes: float  # NaN if it opens downward
    open_side: str | None  # "more bytes" or "fewer bytes" if the minimum is not among the runs


def vertex(log_bytes: np.ndarray, losses: np.ndarray) -> Vertex:
    middle = log_bytes.mean()
    x, best = log_bytes - middle, np.nan
    if len(np.unique(x)) >= 3:
        a, b, _ = np.polyfit(x, losses, 2)
        best = -b / (2 * a) if a > 0 else np.nan
    side = "more bytes" if x @ losses < 0 else "fewer bytes"
    return Vertex(float(middle + best), None if x.min() <= best <= x.max() else side)


def quadratic_terms(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return np.stack([np.ones_like(x), x, y, x * x, y * y, x * y], -1)


def paraboloid_minimum(coefficients: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The (x, y) of coefficients [6, ...] over `quadratic_terms`; NaN where the surface is no bowl."""
    _, x, y, xx, yy, xy = coefficients
    determinant = 4 * xx * yy - xy**2
    determinant = np.where((determinant > 0) & (xx > 0), determinant, np.nan)
    return (xy * y - 2 * yy * x) / determinant, (xy * x - 2 * xx * y) / determinant
