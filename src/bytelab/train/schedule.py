"""Warmup, stable, decay."""

from bytelab.config.specs import Optimizer


def learning_rate(optimizer: Optimizer, step: int, steps: int) -> float:
    """Both ramps are linear and are shares of the run, so that short runs are not all warmup."""
    warmup = (step + 1) / max(1.0, optimizer.warmup_share * steps)
    decay = (steps - step) / max(1.0, optimizer.decay_share * steps)
    return optimizer.learning_rate * min(1.0, warmup, decay)
