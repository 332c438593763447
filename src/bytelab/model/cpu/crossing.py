"""Attention between bytes and patches, where each query meets a few keys: `first[query]` up to `stop[query]`.

Arrays are float32 [queries or keys, heads, head_width]. A query without keys gives zero.
"""

import numpy as np
from numpy import float32, ndarray

from bytelab.model.cpu.lanes import exp, kernel


@kernel
def attend(query: ndarray, key: ndarray, value: ndarray, first: ndarray, stop: ndarray, out: ndarray) -> ndarray:
    """Returns the weights, in the order that they were used."""
    out[:] = 0
    count, heads, head_width = query.shape
    weights, done = np.empty(heads * (stop - first).sum(), float32), 0
    scale = float32(head_width**-0.5)
    for at in range(count):
        low, keys = first[at], stop[at] - first[at]
        for head in range(heads):
            peak, total = float32(-np.inf), float32(0)
            for each in range(keys):
                score = float32(0)
                for channel in range(head_width):
                    score += query[at, head, channel] * key[low + each, head, channel]
                weights[done + each], peak = score * scale, max(peak, score * scale)
            for each in range(keys):
                weights[done + each] = exp(weights[done + each] - peak)
                total += weights[done + each]
            for each in range(keys):
                weight = weights[done + each] = weights[done + each] / total
                for channel in range(head_width):
                    out[at, head, channel] += weight * value[low + each, head, channel]
            done += keys
    return weights


@kernel
def attend_backward(
    d_out: ndarray, query: ndarray, key: ndarray, value: ndarray, first: ndarray, stop: ndarray, weights: ndarray,
    d_query: ndarray, d_key: ndarray, d_value: ndarray,
) -> None:  # fmt: skip
    d_query[:], d_key[:], d_value[:] = 0, 0, 0
    count, heads, head_width = query.shape
    d_weights, done = np.empty(len(key), float32), 0
    scale = float32(head_width**-0.5)
    for at in range(count):
        low, keys = first[at], stop[at] - first[at]
        for head in range(heads):
            mean = float32(0)
            for each in range(keys):
                weight, d_weight = weights[done + each], float32(0)
                for channel in range(head_width):
                    d_weight += d_out[at, head, channel] * value[low + each, head, channel]
                    d_value[low + each, head, channel] += weight * d_out[at, head, channel]
                d_weights[each] = d_weight
                mean += weight * d_weight
            for each in range(keys):
                d_score = weights[done + each] * (d_weights[each] - mean) * scale
                for channel in range(head_width):
                    d_query[at, head, channel] += d_score * key[low + each, head, channel]
                for channel in range(head_width):
                    d_key[low + each, head, channel] += d_score * query[at, head, channel]
            done += keys


@kernel
def stretches(owner: ndarray, slots: int, pieces: int) -> tuple[ndarray, ndarray]:
    """For each piece of each slot, where the bytes that the slot owns begin and end."""
    first, stop = np.zeros(slots + 1, np.int64), np.zeros(slots + 1, np.int64)
    for at, slot in enumerate(owner):
        if not stop[slot]:
            first[slot] = at
        stop[slot] = at + 1
    return np.repeat(first[:slots], pieces), np.repeat(stop[:slots], pieces)
