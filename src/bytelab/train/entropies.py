"""A trained byte model's entropy and surprisal at every byte."""

import math
from collections.abc import Iterator

import numpy as np
import torch

from bytelab.config.records import EntropyRecord
from bytelab.config.specs import BYTE_VALUES, SPLITS, WEIGHTS, EntropySpec
from bytelab.corpus.text import Text, load_text
from bytelab.errors import UserError
from bytelab.families.family import row_flops
from bytelab.model.counts import PASSES
from bytelab.store import Workplace
from bytelab.train.checkpoints import load_tensors
from bytelab.train.data import Source
from bytelab.train.device import Device
from bytelab.train.learner import Learner
from bytelab.train.shape import BATCH_POSITIONS

OVERLAP_SHARE = 4  # a quarter of each window is context only: a byte without any would always look surprising


@torch.no_grad()
def byte_bits(
    learner: Learner, text: Text, context_bytes: int, device: Device, rows: int | None = None, apart: bool = False
) -> Iterator[np.ndarray]:
    """Arrays [2, bytes] of entropy and surprisal, in order. Windows are fixed by position, not by the batch.

    With `apart`, each document is read as if it were the whole text.
    """
    source, overlap = Source(text, BYTE_VALUES), context_bytes // OVERLAP_SHARE
    stride, bounds = context_bytes - overlap, text.offsets if apart else text.offsets[[0, -1]]
    rows = rows or max(1, BATCH_POSITIONS * (64 if device.is_gpu else 1) // context_bytes)
    first_windows = np.cumsum([0, *-(-np.diff(bounds) // stride)])
    for first in range(0, first_windows[-1], rows):
        window = np.arange(first, min(first + rows, first_windows[-1]))[:, None]
        stretch = np.searchsorted(first_windows, window, "right") - 1
        places = bounds[stretch] + stride * (window - first_windows[stretch]) + np.arange(-overlap, stride)
        index = np.clip(places, bounds[stretch], bounds[stretch + 1] - 1)
        opens = text.offsets[np.searchsorted(text.offsets, index, "right") - 1] == index
        tensors = device.tensors(source.gather(index, opens))
        with device.autocast():
            log_p = learner.predict(tensors, ())[0].logits[:, overlap:].float().log_softmax(-1)
        entropy = -(log_p.exp() * log_p).sum(-1)
        surprisal = -log_p.gather(-1, tensors["targets"][:, overlap:, None])[..., 0]
        yield (torch.stack([entropy, surprisal]) / math.log(2)).cpu().numpy()[:, (index == places)[:, overlap:]]


def store_entropies(spec: EntropySpec, place: Workplace) -> EntropyRecord:
    store, folder = place.store, place.folder
    run, trained = spec.run, store.require(spec.run)
    if trained["status"] != "done":
        raise UserError(f"The entropy model (run {run.id}) diverged. Lower entropy_model.learning_rate.")
    device, learner = Device(place.device, run.precision), Learner(run)
    learner.load_state_dict(load_tensors(store.folder(run) / WEIGHTS)[0])
    learner.to(device.name)
    size = 0
    for split in SPLITS:
        text = load_text(store, run.corpus, split)
        size += len(text.data)
        with (
            (folder / f"{split}.entropy.bin").open("wb") as entropies,
            (folder / f"{split}.surprisal.bin").open("wb") as surprisals,
        ):
            for bits in byte_bits(learner, text, run.context_bytes, device):
                entropies.write(bits[0].astype("<f4").tobytes())
                surprisals.write(bits[1].astype("<f4").tobytes())
    rows = size / (run.context_bytes - run.context_bytes // OVERLAP_SHARE)
    scoring = rows * row_flops(run.model, run.context_bytes).total / PASSES
    return {"training_flops": trained["flops"], "scoring_flops": scoring, "bpb": trained["bpb"]}
