"""Snakemake's command line, with repairs to the versions that need them. Only `bytelab run` starts it this way."""

import signal
import time
from importlib import import_module, metadata
from pathlib import Path
from typing import Any

from packaging.specifiers import SpecifierSet

from bytelab.pipeline.status import failed_by_mistake
from bytelab.startup import collect_less
from bytelab.stopping import stop_with_parent


def notice_cancelled_jobs() -> None:
    """sacct says "CANCELLED by 1234", and the SLURM plug-in waits for ever for a plain "CANCELLED"."""
    plugin: Any = import_module("snakemake_executor_plugin_slurm")
    query = plugin.query_job_status

    async def first_words(*arguments: Any, **options: Any) -> Any:
        states, seconds = await query(*arguments, **options)
        return states and {job: state.partition(" ")[0] for job, state in states.items()}, seconds

    plugin.query_job_status = first_words


def keep_one_wake_up() -> None:
    """Each finished job leaves Snakemake's scheduler one more timer that renews itself for ever. After 200 jobs
    they take a fifth of a core."""
    scheduler: Any = import_module("snakemake.scheduling.job_scheduler").JobScheduler
    if (set_timer := getattr(scheduler, "_schedule_reevalutation", None)) is None:  # their spelling
        return
    due = 0.0

    def unless_one_is_set(self: Any, delay: float) -> None:
        nonlocal due
        if (now := time.monotonic()) >= due:
            due = now + delay
            set_timer(self, delay)

    scheduler._schedule_reevalutation = unless_one_is_set


def never_retry_a_mistake() -> None:
    """Snakemake retries whatever the exit status, and more memory does not mend a wrong column's name."""
    job_class: Any = import_module("snakemake.jobs").Job
    allowed = job_class.restart_times.fget

    def restart_times(job: Any) -> int:
        file = allowed(job) and job.params.get("job")
        return 0 if file and failed_by_mistake(Path(file)) else allowed(job)

    job_class.restart_times = property(restart_times)


def _interrupt_once(*_: object) -> None:
    """The terminal and `bytelab run` may both send it, and a second would cut short the cancelling of jobs."""
    signal.signal(signal.SIGINT, lambda *_: None)
    raise KeyboardInterrupt


REPAIRS = [
    (never_retry_a_mistake, "snakemake", "<10"),
    (notice_cancelled_jobs, "snakemake-executor-plugin-slurm", ">=2.4,<2.9"),
    (keep_one_wake_up, "snakemake", "<9.28"),
]

if __name__ == "__main__":
    collect_less()
    signal.signal(signal.SIGINT, _interrupt_once)
    stop_with_parent(signal.SIGKILL)  # local jobs then save and stop, and a cluster's go on
    from snakemake.cli import main

    for repair, package, versions in REPAIRS:
        if metadata.version(package) in SpecifierSet(versions):
            repair()
    main()
