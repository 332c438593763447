"""The training loop. It names no model and no intervention."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Any

import torch
from torch import Tensor

from bytelab.config.specs import RunSpec
from bytelab.model.counts import PASSES, Shape, last_step
from bytelab.train.data import Lanes, Source
from bytelab.train.device import Device
from bytelab.train.evaluation import Losses, evaluate
from bytelab.train.graphs import Replayed
from bytelab.train.learner import Active, Learner, bytes_per_position
from bytelab.train.optimizer import Optimizers
from bytelab.train.schedule import learning_rate
from bytelab.train.team import Team

CURVE_SHARE = 8  # a point of the curve scores an eighth of eval_bytes


@dataclass
class Progress:
    """Everything but tensors that a run needs in order to go on."""

    step: int = 0
    cursor: int = 0
    bytes: int = 0
    flops: float = 0.0
    seconds: float = 0.0
    diverged: bool = False
    curve: list[dict[str, Any]] = field(default_factory=list)


class Trainer:
    def __init__(self, spec: RunSpec, shape: Shape, train: Source, tune: Source, device: Device) -> None:
        self.spec, self.shape, self.tune, self.device = spec, shape, tune, device
        self.lanes = Lanes(train, spec.batch_rows, spec.seed)
        self.learner, self.team, self.progress = Learner(spec, shape.slots), Team(spec.placement.sharded), Progress()
        self.loss = torch.zeros((), device=device.name)
        self._spread = self.team.spread(self.learner, device.name)
        self.optimizer = Optimizers(self.learner, spec.optimizer, self.team)
        self._loss_of = device.compiled(self._spread) if spec.placement.compiled else self._spread
        self._phase: tuple[Active, Callable[[dict[str, Tensor]], None]] | None = None
        self._ends = {
            each: last_step(spec.interventions[each.number].until, shape.steps) for each in self.learner.attached
        }

    def active(self, step: int) -> Active:
        return tuple(each for each, end in self._ends.items() if step < end)

    def step_flops(self, active: Active) -> float:
        added = PASSES * self.shape.positions * sum(each.hooks.flops(each.sizes) for each in active)
        return self.spec.batch_rows * (self.shape.flops.total + added)

    def update(self, tensors: dict[str, Tensor], active: Active) -> None:
        """One step. Nothing here waits for the device."""
        spec, step = self.spec, self.progress.step
        # For interventions that draw random numbers. A seed per step leaves no state to save.
        self.device.seed(hash((spec.seed, step, self.team.rank)) % 2**32)
        self.optimizer.set_rate(learning_rate(spec.optimizer, step, self.shape.steps))
        if self._phase is None or self._phase[0] != active:
            descend = partial(self._descend, active)
            replays = self.device.is_gpu and spec.placement.compiled and self.team.size == 1
            self._phase = active, Replayed(descend) if replays else descend
        self._phase[1](tensors)

    def _descend(self, active: Active, tensors: dict[str, Tensor]) -> None:
        rows = len(tensors["inputs"])
        size = self.spec.placement.micro_rows or rows
        for first in range(0, rows, size):
            part = {name: values[first : first + size] for name, values in tensors.items()}
            with self.team.accumulating(self._spread) if first + size < rows else nullcontext():
                with self.device.autocast():
                    loss = self._loss_of(part, active)
                self.loss.copy_(loss.detach())
                (loss if size >= rows else loss * len(part["inputs"]) / rows).backward()
        self.optimizer.step()

    def steps(self) -> Iterator[None]:
        """Train to the end, or until the loss is not finite. After each step the state can be saved."""
        progress, total = self.progress, self.shape.steps
        points = {round(total * point / self.spec.curve_points) for point in range(1, self.spec.curve_points + 1)}
        while progress.step < total and not progress.diverged:
            active = self.active(progress.step)
            length, flops = self.shape.positions * bytes_per_position(active), self.step_flops(active)
            phase_end = min([total, *(self._ends[each] for each in active)])
            count = min(
                phase_end - progress.step, max(1, self.device.resident_positions // (length * self.spec.batch_rows))
            )
            clock = time.perf_counter()
            arrays, step_bytes = self.lanes.read(progress.cursor, count, length, self.team.rows(self.spec.batch_rows))
            step_bytes = self.team.total(step_bytes)
            resident = self.device.tensors(arrays)
            for index in range(count):
                self.update({name: values[index] for name, values in resident.items()}, active)
                progress.step += 1
                progress.cursor += length
                progress.bytes += int(step_bytes[index])
                progress.flops += flops
                if progress.step in points:
                    progress.diverged = not math.isfinite(self.team.total(self.loss.item()))
                progress.seconds += time.perf_counter() - clock
                if progress.step in points and not progress.diverged:
                    self._add_point(active if progress.step < total else self.final_active)
                yield
                if progress.diverged:
                    return
                clock = time.perf_counter()

    @property
    def final_active(self) -> Active:
        """A bias is never on in the final evaluation, however late it ends."""
        return tuple(each for each in self.learner.attached if self.spec.interventions[each.number].until >= 1)

    def evaluate(self, source: Source, size_bytes: int, active: Active) -> Losses:
        spec = self.spec
        return evaluate(self.learner, active, source, size_bytes, spec.context_bytes, self.shape.positions, self.device)

    def _add_point(self, active: Active) -> None:
        progress = self.progress
        active = tuple(each for each in active if self.spec.interventions[each.number].in_curves)
        losses = self.evaluate(self.tune, max(1, self.spec.eval_bytes // CURVE_SHARE), active)
        progress.diverged = not math.isfinite(losses.raw_bpb + (losses.bpb or 0))
        if not progress.diverged:
            counters = {"step": progress.step, "bytes": progress.bytes, "flops": progress.flops}
            progress.curve.append(
                {**counters, "seconds": round(progress.seconds, 3), "raw_bpb": losses.raw_bpb, "bpb": losses.bpb}
            )

    def state(self) -> tuple[dict[str, Tensor], dict[str, Any]]:
        return self.team.gathered(self.optimizer.tensors()), asdict(self.progress)

    def restore(self, tensors: dict[str, Tensor], progress: dict[str, Any]) -> None:
        self.team.fill(self.optimizer.tensors(), tensors)
        self.progress = Progress(**progress)
