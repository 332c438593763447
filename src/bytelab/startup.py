"""Spares a process the garbage collector's passes over the libraries that it imports."""

import atexit
import gc


def collect_less() -> None:
    """torch and pandas make a million objects that never die, and passing over them is a third of their import."""
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
