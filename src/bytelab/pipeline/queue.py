"""Jobs that an earlier `bytelab run` left in SLURM's queue when it was killed."""

import shutil
import subprocess
import sys
import time

from bytelab.config.identity import digest
from bytelab.pipeline.layout import Layout

LONGEST_PAUSE_SECONDS = 60


def job_prefix(layout: Layout) -> str:
    """Starts the name of each of a results folder's jobs."""
    return f"bytelab-{digest(str(layout.root.resolve()))[:8]}"


def _queued(layout: Layout) -> list[str]:
    listing = subprocess.run(["squeue", "--me", "--noheader", "--format=%i %j"], capture_output=True, text=True)
    if listing.returncode:
        raise OSError(f"squeue failed: {listing.stderr.strip()} Run again when SLURM answers.")
    return [line.split()[0] for line in listing.stdout.splitlines() if f" {job_prefix(layout)}" in line]


def wait_for_earlier_jobs(layout: Layout) -> None:
    """Snakemake cannot take them over, and would submit their work a second time."""
    if not (shutil.which("squeue") and layout.snakemake_log.exists() and (jobs := _queued(layout))):
        return
    print(
        f"Waiting for {len(jobs)} jobs of an earlier run. To go on sooner, stop them; runs save first: "
        f"scancel {' '.join(jobs)}",
        file=sys.stderr,
        flush=True,
    )
    pause = 1.0
    while _queued(layout):
        time.sleep(pause := min(1.2 * pause, LONGEST_PAUSE_SECONDS))
