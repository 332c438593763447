"""Kernels that treat each position alone. Arrays are float32 [positions, channels], and the last ones are outputs."""

import numpy as np
from numpy import float32, ndarray

from bytelab.model.cpu.lanes import LANES, exp, in_all_lanes, in_place, kernel, larger, load, store


@in_place
def norm(x: ndarray, weight: ndarray, scales: ndarray, epsilon: float, out: ndarray) -> None:
    for at in range(len(x)):
        squares = float32(0)
        for channel in range(len(weight)):
            squares += x[at, channel] * x[at, channel]
        scale = scales[at] = float32(1) / np.sqrt(squares / float32(len(weight)) + float32(epsilon))
        for channel in range(len(weight)):
            out[at, channel] = x[at, channel] * scale * weight[channel]


@in_place
def norm_backward(
    d_out: ndarray, x: ndarray, weight: ndarray, scales: ndarray, d_x: ndarray, d_weight: ndarray
) -> None:
    d_weight[:] = 0
    for at in range(len(x)):
        scale, along = scales[at], float32(0)
        for channel in range(len(weight)):
            along += d_out[at, channel] * weight[channel] * x[at, channel]
        along *= scale * scale / float32(len(weight))
        for channel in range(len(weight)):
            d_weight[channel] += d_out[at, channel] * x[at, channel] * scale
            d_x[at, channel] = (d_out[at, channel] * weight[channel] - along * x[at, channel]) * scale


@in_place
def swiglu(gate: ndarray, up: ndarray, out: ndarray) -> None:
    """On flat arrays."""
    for at in range(len(gate)):
        out[at] = gate[at] * up[at] / (float32(1) + exp(-gate[at]))


@in_place
def swiglu_backward(d_out: ndarray, gate: ndarray, up: ndarray, d_gate: ndarray, d_up: ndarray) -> None:
    for at in range(len(gate)):
        opened = float32(1) / (float32(1) + exp(-gate[at]))
        silu, incoming = gate[at] * opened, d_out[at]
        d_gate[at] = incoming * up[at] * (opened + silu * (float32(1) - opened))
        d_up[at] = incoming * silu


@kernel
def cross_entropy(logits: ndarray, targets: ndarray, log_sums: ndarray, nats: ndarray) -> None:
    symbols, spare = logits.shape[1], np.empty((1, LANES), float32)
    for at in range(len(logits)):
        if not 0 <= targets[at] < symbols:
            raise IndexError("a target is not among the model's symbols")
        peak = logits[at, 0]
        peaks = in_all_lanes(peak)
        for symbol in range(0, symbols - LANES + 1, LANES):
            peaks = larger(peaks, load(logits, at, symbol))
        store(spare, 0, 0, peaks)
        for lane in range(LANES):
            peak = max(peak, spare[0, lane])
        for symbol in range(symbols - symbols % LANES, symbols):
            peak = max(peak, logits[at, symbol])
        total = float32(0)
        for symbol in range(symbols):
            total += exp(logits[at, symbol] - peak)
        log_sums[at] = peak + np.log(total)
        nats[at] = log_sums[at] - logits[at, targets[at]]


@in_place
def cross_entropy_backward(
    d_nats: ndarray, logits: ndarray, targets: ndarray, log_sums: ndarray, d_logits: ndarray
) -> None:
    for at in range(len(logits)):
        incoming, log_sum = d_nats[at], log_sums[at]
        for symbol in range(logits.shape[1]):
            d_logits[at, symbol] = incoming * exp(logits[at, symbol] - log_sum)
        d_logits[at, targets[at]] -= incoming
