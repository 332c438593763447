"""A task is one Snakemake job: one spec, or several short ones that share its start and what it compiles."""

import json
import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property

from bytelab.config.identity import Spec, closure, digest, dump
from bytelab.config.specs import RunSpec
from bytelab.model.placement import USABLE_SHARE
from bytelab.pipeline.costs import Costs

BATCH_SECONDS = {"cpu": 90, "cuda": 1200}
RUNS_AT_ONCE = {"cpu": 1, "cuda": 4}  # a small run leaves a GPU idle while its process compiles or evaluates
COMPILE_SECONDS = {"cpu": 0, "cuda": 60}
_PROCESS_GPU_BYTES = 2e9  # CUDA's context, and the text that a run keeps there


def _shape(spec: Spec) -> Hashable:
    """Runs that agree in this use the same compiled step."""
    if not isinstance(spec, RunSpec):
        return None
    parts = tuple(each.part for each in spec.interventions)
    return spec.model, spec.context_bytes, spec.batch_rows, parts, spec.budget_flops and spec.segmentation


def _seconds(spec: Spec, costs: Costs) -> float:
    """Not by the measured rate: a batch must stay the same once its segmentation is built."""
    return costs.run(spec, costs.planner.guessed_rate(spec.segmentation)).seconds if isinstance(spec, RunSpec) else 1


def _even_stretches(specs: Sequence[Spec], count: int, costs: Costs) -> list[tuple[Spec, ...]]:
    """At most `count`, of about equal time."""
    seconds = [_seconds(spec, costs) for spec in specs]
    stretches, before, total = defaultdict(list), 0.0, sum(seconds)
    for spec, own in zip(specs, seconds, strict=True):
        stretches[int(count * (before + own / 2) / total)].append(spec)
        before += own
    return list(map(tuple, stretches.values()))


@dataclass(frozen=True)
class Task:
    specs: tuple[Spec, ...]

    @property
    def kind(self) -> str:
        return self.specs[0].kind

    @cached_property
    def id(self) -> str:
        return self.specs[0].id if len(self.specs) == 1 else digest([spec.id for spec in self.specs])

    def shares(self, costs: Costs) -> list[tuple[Spec, ...]]:
        """The specs of each process."""
        first, config = self.specs[0], costs.planner.config
        if not isinstance(first, RunSpec) or first.placement.gpus > 1:
            return [self.specs]
        count = config.training.runs_at_once or RUNS_AT_ONCE[costs.device]
        if largest := max(costs.of(spec).gpu_bytes for spec in self.specs):
            count = min(count, int(USABLE_SHARE * config.cluster.gpu_memory_gb * 1e9 / (largest + _PROCESS_GPU_BYTES)))
        return _even_stretches(self.specs, max(1, count), costs)

    def file_text(self, costs: Costs) -> str:
        """All that a job needs, so that it can run by hand and a cluster node need not plan again."""
        config, each, shares = costs.planner.config, [costs.of(spec) for spec in self.specs], self.shares(costs)
        compiling = COMPILE_SECONDS[costs.device] * len(set(map(_shape, self.specs)) - {None})
        return json.dumps(
            {
                "store": config.store,
                "device": config.training.device,
                "checkpoint_seconds": config.training.checkpoint_seconds,
                "needs": list({need.id: [need.kind, need.id] for spec in self.specs for need in spec.needs}.values()),
                "seconds": round(compiling + sum(cost.seconds for cost in each)),
                "memory_mb": len(shares) * max(cost.memory_mb for cost in each),
                "cpus": len(shares) * max(cost.cpus for cost in each),
                "gpus": each[0].gpus,
                "nodes": each[0].nodes,
                "shares": [[spec.id for spec in share] for share in shares],
                "specs": dump(self.specs),
            }
        )


def _batches(specs: list[Spec], costs: Costs) -> list[Task]:
    by_shape = defaultdict(list)
    for spec in specs:
        by_shape[_shape(spec)].append(spec)
    limit, ordered = BATCH_SECONDS[costs.device], [spec for alike in by_shape.values() for spec in alike]
    seconds = {spec.id: _seconds(spec, costs) for spec in ordered}
    short = [spec for spec in ordered if seconds[spec.id] < limit]
    count = math.ceil(sum(seconds[spec.id] for spec in short) / limit)
    alone = [(spec,) for spec in ordered if seconds[spec.id] >= limit]
    return list(map(Task, alone + _even_stretches(short, count, costs)))


def tasks_for(wanted: Sequence[Spec], costs: Costs) -> list[Task]:
    """What others need stands alone. The rest is batched with what needs the same, so that it can start early and a
    failure holds up nothing else; but a GPU is scarce and slow to start on, so its runs are batched regardless."""
    every = closure(wanted)
    needed = {need.id for spec in every for need in spec.needs}
    groups = defaultdict(list)
    for spec in every:
        if spec.id not in needed:
            place = (spec.placement.gpus, spec.placement.nodes) if isinstance(spec, RunSpec) else None
            needs = None if place and costs.device == "cuda" else frozenset(need.id for need in spec.needs)
            groups[spec.kind, place, needs].append(spec)
    alone = [Task((spec,)) for spec in every if spec.id in needed]
    return alone + [task for specs in groups.values() for task in _batches(specs, costs)]
