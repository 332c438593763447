"""The training loop. It names no model and no intervention."""

import math
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from typing import Any

import torch
from torch import Tensor

from bytelab.config.specs import RunSpec
from bytelab.model.counts import PASSES, Shape, last_step
from bytelab.train.data import Lanes, Source
from bytelab.train.device import Device
from bytelab.train.evaluation import Losses, evaluate
from bytelab.train.learner import Active, Learner, bytes_per_position
from bytelab.train.schedule import learning_rate

BETAS = (0.9, 0.95)
MAX_GRADIENT_NORM = 1.0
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
        self.learner = Learner(spec, shape.slots).to(device.name)
        self.progress = Progress()
        self.loss = torch.zeros((), device=device.name)
        torch.manual_seed(spec.seed)  # for interventions that draw random numbers
        self._weights = list(self.learner.parameters())
        groups = [
            {"params": [w for w in self._weights if w.ndim > 1], "weight_decay": spec.optimizer.weight_decay},
            {"params": [w for w in self._weights if w.ndim <= 1], "weight_decay": 0.0},
        ]
        self.optimizer = torch.optim.AdamW(groups, betas=BETAS, fused=True)
        self._loss_of = device.compiled(self.learner)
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
        for group in self.optimizer.param_groups:
            group["lr"] = learning_rate(self.spec.optimizer, self.progress.step, self.shape.steps)
        with self.device.autocast():
            loss = self._loss_of(tensors, active)
        self.loss.copy_(loss.detach())
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self._weights, MAX_GRADIENT_NORM, foreach=True)
        self.optimizer.step()
        self.optimizer.zero_grad()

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
            arrays, step_bytes = self.lanes.read(progress.cursor, count, length)
            resident = self.device.tensors(arrays)
            for index in range(count):
                self.update({name: values[index] for name, values in resident.items()}, active)
                progress.step += 1
                progress.cursor += length
                progress.bytes += int(step_bytes[index])
                progress.flops += flops
                if progress.step in points:
                    progress.diverged = not math.isfinite(self.loss.item())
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
        losses = self.evaluate(self.tune, max(1, self.spec.eval_bytes // CURVE_SHARE), active)
        progress.diverged = not math.isfinite(losses.raw_bpb + (losses.bpb or 0))
        if not progress.diverged:
            counters = {"step": progress.step, "bytes": progress.bytes, "flops": progress.flops}
            progress.curve.append(
                {**counters, "seconds": round(progress.seconds, 3), "raw_bpb": losses.raw_bpb, "bpb": losses.bpb}
            )

    def state(self) -> tuple[dict[str, Tensor], dict[str, Any]]:
        tensors = {"random": self.device.random_state()}
        for name, weight in self.learner.named_parameters():
            tensors[f"weight/{name}"] = weight.detach()
            tensors |= {f"{key}/{name}": value for key, value in self.optimizer.state.get(weight, {}).items()}
        return tensors, asdict(self.progress)

    @torch.no_grad()
    def restore(self, tensors: dict[str, Tensor], progress: dict[str, Any]) -> None:
        self.progress = Progress(**progress)
        self.device.set_random_state(tensors["random"])
        for name, weight in self.learner.named_parameters():
            weight.copy_(tensors[f"weight/{name}"])
            if f"step/{name}" in tensors:
                keys = ("step", "exp_avg", "exp_avg_sq")
                self.optimizer.state[weight] = {key: tensors[f"{key}/{name}"].to(weight.device) for key in keys}
