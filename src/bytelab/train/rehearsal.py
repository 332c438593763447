"""Short runs on made-up text, which show whether a device trains as it should. `bytelab doctor` makes them."""

import tempfile
import time
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch

from bytelab.config.parts import FAMILIES
from bytelab.config.specs import CorpusSpec, LocalFile, ModelSpec, Optimizer, Placement, Reading, RunSpec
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


def resuming(device: str, is_compiled: bool) -> str:
    whole, stopped, resumed = (
        tiny_trainer(_spec("transformer", is_compiled), Device(device, "bf16")) for _ in range(3)
    )
    expected = _losses(whole)
    list(islice(stopped.steps(), STEPS // 2))
    resumed.restore(*stopped.state())
    return f"{_agreement(_losses(resumed), expected[STEPS // 2 :], UNCOMPILED)} of a run that was not stopped"


def several_processes(device: str, is_compiled: bool, is_sharded: bool) -> str:
    """Two, through torchrun."""
    with tempfile.TemporaryDirectory() as folder:
        text, store = Path(folder, "text.txt"), Store(Path(folder, "store"))
        text.write_bytes(b"\n".join(made_up_text(seed, 60) for seed in range(100)))
        corpus = CorpusSpec((LocalFile(sha256_of(text), ".txt", str(text)),), reading=Reading(documents="line"))
        with store.building(corpus) as (own, record):
            record.update(build_corpus(corpus, Workplace(store, folder=own)))
        alone = replace(_spec("transformer", is_compiled), corpus=corpus, curve_points=4)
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
        gpu_bytes(spec, trainer.shape),
    )
