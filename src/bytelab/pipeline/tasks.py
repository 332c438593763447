"""A task is one Snakemake job: one spec, or several short ones that share a process."""

import json
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from bytelab.config.identity import Spec, closure, digest, dump
from bytelab.config.schema import Cluster
from bytelab.config.specs import RunSpec
from bytelab.pipeline.costs import Costs
from bytelab.studies.planning import GUESSED_SUBWORD_BYTES

BATCH_SECONDS = {"cpu": 90, "cuda": 1200}


@dataclass(frozen=True)
class Task:
    specs: tuple[Spec, ...]

    @property
    def kind(self) -> str:
        return self.specs[0].kind

    @cached_property
    def id(self) -> str:
        return self.specs[0].id if len(self.specs) == 1 else digest([spec.id for spec in self.specs])

    def file_text(self, costs: Costs) -> str:
        """All that a job needs, so that it can run by hand and a cluster node need not plan again."""
        config, each = costs.planner.config, [costs.of(spec) for spec in self.specs]
        return json.dumps(
            {
                "store": config.store,
                "device": config.training.device,
                "checkpoint_seconds": config.training.checkpoint_seconds,
                "needs": [[need.kind, need.id] for need in self.specs[0].needs],
                "seconds": round(sum(cost.seconds for cost in each)),
                **{name: max(getattr(cost, name) for cost in each) for name in ("memory_mb", "gpus", "cpus", "nodes")},
                "build": [spec.id for spec in self.specs],
                "specs": dump(self.specs),
            }
        )


def _batches(specs: list[Spec], costs: Costs) -> Iterator[Task]:
    batch: list[Spec] = []
    seconds = 0.0
    for spec in specs:
        # Not by the measured rate: a batch must stay the same once its segmentation is built.
        pieces = spec.segmentation if isinstance(spec, RunSpec) else None
        rate = (pieces.rate or GUESSED_SUBWORD_BYTES) if pieces else 1.0
        own = costs.run(spec, rate).seconds if isinstance(spec, RunSpec) else 1
        if batch and seconds + own > BATCH_SECONDS[costs.device]:
            yield Task(tuple(batch))
            batch, seconds = [], 0
        batch.append(spec)
        seconds += own
    yield Task(tuple(batch))


def tasks_for(wanted: Sequence[Spec], costs: Costs) -> list[Task]:
    """What others need stands alone; the rest is batched with what needs the same."""
    every = closure(wanted)
    needed = {need.id for spec in every for need in spec.needs}
    groups = defaultdict(list)
    for spec in every:
        if spec.id not in needed:
            groups[spec.kind, tuple(sorted(need.id for need in spec.needs))].append(spec)
    alone = [Task((spec,)) for spec in every if spec.id in needed]
    return alone + [task for specs in groups.values() for task in _batches(specs, costs)]


def requests(task: dict[str, Any], cluster: Cluster, attempt: int) -> dict[str, Any]:
    """What a job asks for; None is the scheduler's default. A retry doubles the time and adds half the memory."""
    minutes = math.ceil(10 + 2 * task["seconds"] / 60) * 2 ** (attempt - 1)
    several = task["nodes"] > 1
    return {
        "runtime": min(minutes, math.ceil(60 * cluster.max_job_hours)),
        "mem_mb": math.ceil(task["memory_mb"] * (1 + attempt) / 2),
        "gpu": task["gpus"] or None,
        "tasks_per_gpu": 0 if task["gpus"] else None,
        "cpus_per_gpu": task["cpus"] * task["nodes"] // task["gpus"] if task["gpus"] else None,
        "nodes": task["nodes"] if several else None,
        "tasks": task["nodes"] if several else None,
        "mpi": "srun" if several else None,  # the executor then leaves srun to us
        "slurm_account": cluster.account,
        "slurm_partition": cluster.gpu_partition if task["gpus"] else cluster.cpu_partition,
    }


RESOURCES = tuple(requests({"seconds": 0, "memory_mb": 0, "gpus": 0, "nodes": 1}, Cluster(), 1))
