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


def _with_profile(arguments: Sequence[str]) -> list[str]:
    """`--profile slurm` means ours. Any profile replaces the default one, whose core count would cap a cluster."""
    words = [part for word in arguments for part in (word.split("=", 1) if word.startswith("--profile=") else [word])]
    if "--profile" not in words:
        return ["--workflow-profile", str(PROFILES / "default"), *words]
    pairs = zip(["", *words], words, strict=False)
    return [str(PROFILES / word) if (flag, word) == ("--profile", "slurm") else word for flag, word in pairs]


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
        asked = layout.work / "asked.json"  # it becomes config.json only if jobs are really run
        write_if_changed(asked, snapshot(project.config))
        command = [
            sys.executable,
            "-m",
            "snakemake",
            "--snakefile",
            SNAKEFILE,
            "--configfile",
            str(asked),
        ]
        command += ["--nolock", *_with_profile(snakemake_arguments)]
        with subprocess.Popen(command) as snakemake:
            try:
                return snakemake.wait()
            except KeyboardInterrupt:  # it got the signal too, and its jobs are saving
                return snakemake.wait() or 130
    finally:
        lock.release()
