"""Bits per byte: summed code length over the bytes of the text itself, never over token lengths."""

import math
from dataclasses import dataclass

import numpy as np
import torch

from bytelab.model.operations import cross_entropy
from bytelab.train.data import Source, windows
from bytelab.train.device import Device
from bytelab.train.learner import Active, Learner

BATCH_POSITIONS = 4096


@dataclass(frozen=True)
class Losses:
    """Per document."""

    sizes: np.ndarray
    raw_bits: np.ndarray
    flag_bits: np.ndarray
    is_code_length: bool  # false if something leaks and is not paid for

    @property
    def raw_bpb(self) -> float:
        return float(self.raw_bits.sum() / self.sizes.sum())

    @property
    def bpb(self) -> float | None:
        return float((self.raw_bits + self.flag_bits).sum() / self.sizes.sum()) if self.is_code_length else None


@torch.no_grad()
def evaluate(
    learner: Learner,
    active: Active,
    source: Source,
    size_bytes: int,
    context_bytes: int,
    positions: int,
    device: Device,
) -> Losses:
    """Score the leading documents that hold `size_bytes`, every byte once."""
    active = tuple(each for each in active if not each.hooks.training_only)
    text = source.text.head(size_bytes)
    nats = np.zeros((2, len(text)))
    rows = max(1, BATCH_POSITIONS * (8 if device.is_gpu else 1) // positions)
    for arrays, document in windows(source, len(text), context_bytes, positions, rows):
        tensors = device.tensors(arrays)
        with device.autocast():
            prediction, batch = learner.predict(tensors, active)
            raw = cross_entropy(prediction.logits, tensors["targets"])
            charges = learner.charges(prediction, batch, tensors, active)
        scored = document.ravel() >= 0
        for number, values in enumerate([raw, *charges]):
            weights = values.flatten().cpu().double().numpy()[scored]
            nats[min(number, 1)] += np.bincount(document.ravel()[scored], weights, len(text))
    raw_bits, flag_bits = nats / math.log(2)
    return Losses(np.diff(text.offsets), raw_bits, flag_bits, all(e.sizes.pays for e in active if e.leaks))
