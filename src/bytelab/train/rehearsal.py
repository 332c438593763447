"""Short runs on made-up text, which show whether a device trains as it should. `bytelab doctor` makes them."""

import gc
import tempfile
import time
import weakref
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch

from bytelab.config.parts import FAMILIES
from bytelab.config.specs import CorpusSpec, Curve, LocalFile, ModelSpec, Optimizer, Placement, Reading, RunSpec
from bytelab.corpus.building import build_corpus
from bytelab.errors import UserError
from bytelab.families.family import resolve_family
from bytelab.files import sha256_of
from bytelab.interventions.registry import resolve
from bytelab.store import Store, Workplace
from bytelab.train import torchrun
from bytelab.train.checking import made_up_text, tiny_family_spec, tiny_spec, tiny_trainer
from bytelab.train.device import Device
from bytelab.train.placement import gpu_bytes
from bytelab.train.trainer import Trainer

STEPS = 16
TOLERANCE = 0.02  # of a loss; bf16 keeps about three digits
RESUMING_TOLERANCE = 0.1  # a GPU adds in no fixed order; a rate that stays put misses by over a half
UNCOMPILED = "Set `training: {compile: false}`; if that does not help, `training: {precision: fp32}`."


def _spec(name: str, is_compiled: bool) -> RunSpec:
    """For a built-in family or intervention."""
    if name in FAMILIES.names:
        spec = tiny_family_spec(*resolve_family(name, {}, name))
    else:
        spec = replace(tiny_spec(*resolve(name, {}, name, None)), model=ModelSpec(32, 1, 2))
    return replace(spec, optimizer=Optimizer(0.003), steps=STEPS, placement=Placement(compiled=is_compiled))


def _losses(trainer: Trainer) -> list[Any]:
    """Of each step that is left, and then on the tuning text."""
    with trainer.device.explained_errors():
        losses = [trainer.loss.item() for _ in trainer.steps()]
    return [*losses, trainer.progress.curve[-1]["bpb"] if trainer.progress.curve else np.nan]


def _agreement(found: list[Any], expected: list[Any], advice: str) -> str:
    if len(found) != len(expected) or not (worst := np.abs(np.divide(found, expected) - 1).max()) <= TOLERANCE:
        raise UserError(f"The last loss is {found[-1]:.4g}, and should be {expected[-1]:.4g}. {advice}")
    return f"every loss is within {worst:.2%}"


def against_eager(name: str, device: str, is_compiled: bool) -> str:
    spec = _spec(name, is_compiled)
    expected = _losses(tiny_trainer(spec, Device("cpu")))
    found = _losses(tiny_trainer(spec, Device(device, "bf16")))
    return f"{_agreement(found, expected, UNCOMPILED)} of eager fp32 on a CPU"


def _weights(trainer: Trainer) -> torch.Tensor:
    return torch.cat([weight.detach().cpu().ravel() for weight in trainer.learner.parameters()])


def resuming(device: str, is_compiled: bool) -> str:
    """The learning rate falls from the first step, so a resumed run that kept one would end far off."""
    spec = replace(_spec("transformer", is_compiled), optimizer=Optimizer(0.003, warmup_share=0, decay_share=1))
    whole, stopped, resumed = (tiny_trainer(spec, Device(device, "bf16")) for _ in range(3))
    _losses(whole)
    list(islice(stopped.steps(), STEPS // 2))
    way = (_weights(whole) - _weights(stopped)).norm()
    resumed.restore(*stopped.state())
    _losses(resumed)
    if not (missed := float((_weights(resumed) - _weights(whole)).norm() / way)) <= RESUMING_TOLERANCE:
        raise UserError(f"A resumed run misses an unbroken one's weights by {missed:.0%} of their way. {UNCOMPILED}")
    return f"the weights miss those of a run that was not stopped by {missed:.2%} of their way"


def freeing(device: str, is_compiled: bool) -> str:
    """Three runs in turn, as in one job. Python's collector of cycles is off, since it comes when it likes."""
    held_bytes = []
    gc.disable()
    try:
        for _ in range(3):
            trainer = tiny_trainer(_spec("transformer", is_compiled), Device(device, "bf16"))
            _losses(trainer)
            finished = weakref.ref(trainer)
            del trainer
            if device == "cuda":  # cuBLAS may keep a workspace for each of torch's few streams, which is no run's
                torch._C._cuda_clearCublasWorkspaces()
            held_bytes.append(torch.cuda.memory_allocated() if device == "cuda" else 0)
    finally:
        gc.enable()
    if finished() or held_bytes[2] > held_bytes[1]:
        raise UserError(f"A finished run keeps its memory, so a job of many may not fit. {UNCOMPILED}")
    return "a finished run keeps no memory"


def several_processes(device: str, is_compiled: bool, is_sharded: bool) -> str:
    """Two, through torchrun."""
    with tempfile.TemporaryDirectory() as folder:
        text, store = Path(folder, "text.txt"), Store(Path(folder, "store"))
        text.write_bytes(b"\n".join(made_up_text(seed, 60) for seed in range(100)))
        corpus = CorpusSpec((LocalFile(sha256_of(text), ".txt", str(text)),), reading=Reading(documents="line"))
        with store.building(corpus) as (own, record):
            record.update(build_corpus(corpus, Workplace(store, folder=own)))
        alone = replace(_spec("transformer", is_compiled), corpus=corpus, curve=Curve(4))
        pair = replace(alone, precision="bf16", placement=Placement(2, 1, None, is_sharded, is_compiled))
        expected, found = (
            [point["bpb"] for point in torchrun.train(spec, Workplace(store, name, folder=Path(folder)))["curve"]]
            for spec, name in ((alone, "cpu"), (pair, device))
        )
    return f"{_agreement(found, expected, 'Set `training: {gpus: 1}`.')} of one process's"


def speed_and_memory(device_name: str, is_compiled: bool) -> tuple[float, float | None, float]:
    """Seconds for each counted FLOP, the peak of a GPU's memory, and our estimate of that."""
    device = Device(device_name, "bf16" if device_name == "cuda" else "fp32")
    model, context, rows = (ModelSpec(768, 12, 12), 1024, 16) if device.is_gpu else (ModelSpec(128, 2, 2), 128, 16)
    spec = replace(_spec("transformer", is_compiled), model=model, context_bytes=context, batch_rows=rows, steps=40)
    trainer = tiny_trainer(spec, device)
    steps = trainer.steps()
    with device.explained_errors():
        list(islice(steps, 5))  # these compile
        trainer.loss.item()  # waits for the device
        start, before = time.perf_counter(), trainer.progress.flops
        list(islice(steps, 30))
        trainer.loss.item()
        seconds_per_flop = (time.perf_counter() - start) / (trainer.progress.flops - before)
        list(steps)
    return (
        seconds_per_flop,
        torch.cuda.max_memory_allocated() if device.is_gpu else None,
        gpu_bytes(spec, trainer.workload),
    )
