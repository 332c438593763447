"""Bits per byte: summed code length over the bytes of the text itself, never over token lengths."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import torch

from bytelab.config.records import PassageBits
from bytelab.corpus.text import Text
from bytelab.model.operations import cross_entropy
from bytelab.train.data import Arrays, Source, windows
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

    def by_passage(self) -> PassageBits:
        passages = PassageBits(bytes=self.sizes.tolist(), raw_bits=self.raw_bits.round(3).tolist())
        if self.flag_bits.any():
            passages["flag_bits"] = self.flag_bits.round(3).tolist()
        return passages


def rows_at_once(positions: int, device: Device) -> int:
    return max(1, BATCH_POSITIONS * (8 if device.is_gpu else 1) // positions)


@torch.no_grad()
def score(
    learner: Learner, active: Active, text: Text, batches: Iterable[tuple[Arrays, np.ndarray]], device: Device
) -> Losses:
    """Each batch comes with the document of each position, or -1 for one that is not scored."""
    active = tuple(each for each in active if not each.hooks.training_only)
    nats, was_training = np.zeros((2, len(text))), learner.training
    learner.eval()
    for arrays, document in batches:
        tensors = device.tensors(arrays)
        with device.autocast():
            prediction, batch = learner.predict(tensors, active)
            raw = cross_entropy(prediction.logits, tensors["targets"])
            charges = learner.charges(prediction, batch, tensors, active)
        scored = document.ravel() >= 0
        for number, values in enumerate([raw, *charges]):
            weights = values.flatten().cpu().double().numpy()[scored]
            nats[min(number, 1)] += np.bincount(document.ravel()[scored], weights, len(text))
    learner.train(was_training)
    raw_bits, flag_bits = nats / math.log(2)
    return Losses(np.diff(text.offsets), raw_bits, flag_bits, all(e.sizes.pays for e in active if e.leaks))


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
    text = source.text.head(size_bytes)
    batches = windows(source, len(text), context_bytes, positions, rows_at_once(positions, device))
    return score(learner, active, text, batches, device)
