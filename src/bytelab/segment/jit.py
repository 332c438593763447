"""How hot loops are compiled: cached on disk, and free of the GIL so that threads help."""

from typing import Any

import numba
import numpy as np

kernel: Any = numba.njit(cache=True, nogil=True)
approximate: Any = numba.njit(cache=True, nogil=True, fastmath={"nnan", "nsz"})
# For helpers that allocate nothing. Counting references to their arrays would cost more than their work.
inline: Any = numba.njit(cache=True, nogil=True, forceinline=True, _nrt=False)  # type: ignore[call-overload]


def frozen(array: np.ndarray, dtype: Any) -> np.ndarray:
    """A read-only view. numba would compile a kernel once for memory maps and again for other arrays."""
    view = np.ascontiguousarray(array, dtype).view()
    view.flags.writeable = False
    return view


@inline
def mix(value: np.uint64) -> np.uint64:
    """SplitMix64's finaliser (Steele, Lea and Flood 2014): a random number for each counter."""
    value = (value ^ (value >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    value = (value ^ (value >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return value ^ (value >> np.uint64(31))


@inline
def uniform(counter: np.uint64) -> float:
    return float(mix(counter * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(11)) / 2.0**53
