"""Repairs to Snakemake and its SLURM executor. Each does nothing where the code that it mends is gone."""

import sys
import time
from typing import Any


def notice_cancelled_jobs() -> None:
    """sacct says "CANCELLED by 1234", and plug-ins 2.4 to 2.8 wait for ever for a plain "CANCELLED"."""
    plugin: Any = sys.modules.get("snakemake_executor_plugin_slurm")
    if (query := getattr(plugin, "query_job_status", None)) is None:
        return

    async def first_words(*arguments: Any, **options: Any) -> Any:
        states, seconds = await query(*arguments, **options)
        return states and {job: state.partition(" ")[0] for job, state in states.items()}, seconds

    plugin.query_job_status = first_words


def keep_one_wake_up() -> None:
    """Each finished job leaves Snakemake's scheduler one more timer that renews itself for ever. After 200 jobs
    they take a fifth of a core."""
    scheduler: Any = getattr(sys.modules.get("snakemake.scheduling.job_scheduler"), "JobScheduler", None)
    if (set_timer := getattr(scheduler, "_schedule_reevalutation", None)) is None:  # their spelling
        return
    due = 0.0

    def unless_one_is_set(self: Any, delay: float) -> None:
        nonlocal due
        if (now := time.monotonic()) >= due:
            due = now + delay
            set_timer(self, delay)

    scheduler._schedule_reevalutation = unless_one_is_set
