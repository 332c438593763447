"""Runs the workflow for a config."""

import subprocess
import sys
from collections.abc import Sequence

from filelock import FileLock, Timeout

from bytelab.config.loading import ROOT, SNAKEFILE, snapshot
from bytelab.errors import UserError
from bytelab.files import write_if_changed
from bytelab.pipeline.project import Project

PROFILES = ROOT / "workflow" / "profiles"


def _with_bundled_profile(arguments: Sequence[str]) -> list[str]:
    """`--profile slurm` means ours, since an installed package's folder is hard to spell."""
    result = list(arguments)
    for index, argument in enumerate(result[:-1]):
        if argument == "--profile" and result[index + 1] == "slurm":
            result[index + 1] = str(PROFILES / "slurm")
    return result


def launch(project: Project, snakemake_arguments: Sequence[str]) -> int:
    """Snakemake's own lock would outlive a killed run; this one is freed by the system."""
    project.validate()
    layout = project.layout
    layout.work.mkdir(parents=True, exist_ok=True)
    lock = FileLock(layout.work / "lock")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        raise UserError(
            f"Another bytelab is building {layout.root}. Wait for it, or give this config another name."
        ) from None
    try:
        write_if_changed(layout.config, snapshot(project.config))
        command = [
            sys.executable,
            "-m",
            "snakemake",
            "--snakefile",
            SNAKEFILE,
            "--configfile",
            str(layout.config),
        ]
        command += [
            "--nolock",
            "--workflow-profile",
            str(PROFILES / "default"),
            *_with_bundled_profile(snakemake_arguments),
        ]
        with subprocess.Popen(command) as snakemake:
            try:
                return snakemake.wait()
            except KeyboardInterrupt:  # it got the signal too, and its jobs are saving
                return snakemake.wait() or 130
    finally:
        lock.release()
