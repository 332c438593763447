"""What a job asks of the scheduler."""

import math
from typing import Any

from bytelab.config.schema import Cluster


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
