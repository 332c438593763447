"""One run, from its spec to its record: resuming, progress, checkpoints and the final evaluation."""

import logging
import math
import os
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from bytelab.config.specs import RunSpec
from bytelab.files import write_json
from bytelab.model.counts import shape_of, trunk_parameters
from bytelab.model.operations import fuses
from bytelab.store import Record, Store
from bytelab.train import STOP_SIGNALS
from bytelab.train.checkpoints import latest_checkpoint, save_checkpoint, save_tensors
from bytelab.train.data import Source, load_source, windows
from bytelab.train.device import Device
from bytelab.train.provenance import provenance
from bytelab.train.trainer import Trainer

WEIGHTS = "model.safetensors"
PROGRESS_SECONDS = 5
UNTRAINED_BITS = 0.25  # a symbol, by which a model's random first weights may be worse than a uniform guess
log = logging.getLogger(__name__)


@contextmanager
def _deferred_signals() -> Iterator[list[int]]:
    """A scheduler's warning is noted, so that the step can end and be saved."""
    received: list[int] = []
    before = [signal.signal(number, lambda got, _: received.append(got)) for number in STOP_SIGNALS]
    try:
        yield received
    finally:
        for number, handler in zip(STOP_SIGNALS, before, strict=True):
            signal.signal(number, handler)


def _train(trainer: Trainer, scratch: Path, checkpoint_seconds: float) -> None:
    name, total = trainer.spec.id, trainer.shape.steps
    if saved := latest_checkpoint(scratch):
        trainer.restore(*saved)
        log.info("run %s: resuming from step %d", name, trainer.progress.step)
    progress = trainer.progress
    saved_at, shown_at = time.monotonic(), -math.inf
    with _deferred_signals() as received:
        for _ in trainer.steps():
            now = time.monotonic()
            stopping, due = trainer.team.total([bool(received), now - saved_at >= checkpoint_seconds])
            if stopping or due:
                state = trainer.state()
                if trainer.team.rank == 0:
                    save_checkpoint(scratch, *state)
                saved_at = time.monotonic()
            if stopping:
                log.warning("run %s: saved at step %d on a signal", name, progress.step)
                raise SystemExit(128 + signal.SIGTERM)
            if now - shown_at >= PROGRESS_SECONDS and trainer.team.rank == 0:
                write_json(scratch / "progress.json", {"step": progress.step, "steps": total})
                if progress.step > 1:
                    left = progress.seconds / progress.step * (total - progress.step)
                    log.info(
                        "run %s: step %d of %d, loss %.3f, %.0f s left", name, progress.step, total, trainer.loss, left
                    )
                shown_at = now


def _overflow_share(trainer: Trainer, source: Source) -> float:
    """The share of test bytes whose patch found no slot."""
    spec, shape, over, total = trainer.spec, trainer.shape, 0, 0
    for arrays, document in windows(
        source, len(source.text.head(spec.eval_bytes)), spec.context_bytes, shape.positions, 256
    ):
        over += int(((np.cumsum(arrays["patch_ends"], 1) > shape.slots) & (document >= 0)).sum())
        total += int((document >= 0).sum())
    return over / total


def _results(trainer: Trainer, test: Source) -> Record:
    """A run has diverged if its loss is not finite, or is worse than a uniform guess among its own outputs."""
    spec, active = trainer.spec, trainer.final_active
    if not trainer.progress.diverged:
        tuned, tested = (trainer.evaluate(source, spec.eval_bytes, active) for source in (trainer.tune, test))
        uniform_bits = trainer.tune.offsets[len(tuned.sizes)] * (math.log2(spec.model.outputs) + UNTRAINED_BITS)
        if math.isfinite(tested.raw_bpb + (tested.bpb or 0)) and tuned.raw_bits.sum() <= uniform_bits:
            documents = {"bytes": tested.sizes.tolist(), "raw_bits": tested.raw_bits.round(3).tolist()}
            if tested.flag_bits.any():
                documents["flag_bits"] = tested.flag_bits.round(3).tolist()
            losses = {"bpb": tested.bpb, "raw_bpb": tested.raw_bpb, "tune_bpb": tuned.bpb}
            return {"status": "done", **losses, "documents": documents}
    return {"status": "diverged", "bpb": None, "raw_bpb": None, "tune_bpb": None}


def train_run(spec: RunSpec, store: Store, folder: Path, device_name: str, checkpoint_seconds: float) -> Record:
    os.environ.setdefault("TORCHINDUCTOR_CACHE_DIR", str(store.root.resolve() / "compiled"))
    device = Device(device_name, spec.precision)
    rates = store.require(spec.segmentation)["splits"] if spec.segmentation else {}
    rate, test_rate = (rates[split]["bytes_per_piece"] if rates else 1.0 for split in ("train", "test"))
    train, tune, test = (load_source(spec, store, split) for split in ("train", "tune", "test"))
    shape = shape_of(spec, rate)
    trainer = Trainer(spec, shape, train, tune, device)
    _train(trainer, store.scratch(spec), checkpoint_seconds)
    progress, learner = trainer.progress, trainer.learner
    rows = progress.step * spec.batch_rows
    if weights := trainer.team.gathered(dict(learner.named_parameters())):
        save_tensors(folder / WEIGHTS, weights, {})
    with device.autocast():
        has_empty_slots = not fuses(trainer.loss)
    record = _results(trainer, test)
    record |= {
        "leaks": any(each.leaks for each in trainer.final_active),
        "steps": progress.step,
        "bytes": progress.bytes,
        "epochs": progress.bytes / len(train.text.data),
        "flops": progress.flops,
        "trunk_flops": rows * shape.flops.trunk,
        "local_flops": rows * shape.flops.local,
        "padding_flops": rows * shape.padding_flops * has_empty_slots,
        "parameters": trunk_parameters(spec.model),
        "total_parameters": sum(weight.numel() for weight in learner.parameters()),
        "compression": rate,
        "test_compression": test_rate,
        "overflow_share": _overflow_share(trainer, test) if spec.model.local else 0.0,
        "seconds": round(progress.seconds, 3),
        "curve": progress.curve,
        "provenance": provenance(device.description),
    }
    outcome = f"{record['raw_bpb']:.4f} bits per byte" if record["status"] == "done" else "diverged"
    log.info("run %s: %s after %.0f s", spec.id, outcome, progress.seconds)
    if record["epochs"] > 1:
        log.warning("run %s read its training text %.2f times", spec.id, record["epochs"])
    return record
