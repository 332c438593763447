"""A repair to Snakemake's SLURM executor."""

import sys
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
