"""Warmup, stable, decay."""

import math

from bytelab.config.specs import Optimizer


def learning_rate(optimizer: Optimizer, step: int, steps: int) -> float:
    """Both ramps are shares of the run, so that short runs are not all warmup. The decay ends at zero."""
    warmup = (step + 1) / max(1.0, optimizer.warmup_share * steps)
    decay = min(1.0, (steps - step) / max(1.0, optimizer.decay_share * steps))
    if optimizer.schedule == "cosine":
        decay = (1 - math.cos(math.pi * decay)) / 2
    return optimizer.learning_rate * min(warmup, decay)
