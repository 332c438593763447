"""Runs the workflow for a config."""

import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO

from filelock import FileLock, Timeout

from bytelab.config.loading import ROOT, SNAKEFILE, snapshot
from bytelab.errors import UserError
from bytelab.files import write_if_changed
from bytelab.pipeline.project import Project
from bytelab.pipeline.workflow import STARTED

PROFILES = ROOT / "workflow" / "profiles"


def _with_profile(arguments: Sequence[str]) -> list[str]:
    """`--profile slurm` means ours. Any profile replaces the default one, whose core count would cap a cluster."""
    words = [part for word in arguments for part in (word.split("=", 1) if word.startswith("--profile=") else [word])]
    if "--profile" not in words:
        return ["--workflow-profile", str(PROFILES / "default"), *words]
    pairs = zip(["", *words], words, strict=False)
    return [str(PROFILES / word) if (flag, word) == ("--profile", "slurm") else word for flag, word in pairs]


def _keep_log(messages: IO[bytes], log: Path, started: threading.Event) -> None:
    """Once jobs run, Snakemake's messages go to the log. If none do, as in a dry run, they are the answer."""
    held = []
    for line in messages:
        held.append(line)
        if line.startswith(STARTED.encode()):
            started.set()
            with suppress(OSError):
                log.parent.mkdir(parents=True, exist_ok=True)
                with log.open("wb", buffering=0) as file:
                    file.writelines(held)
                    file.writelines(messages)
            messages.read()  # on a full disk, so that Snakemake is not left waiting for us
            return
    sys.stderr.buffer.writelines(held)
    sys.stderr.flush()


def launch(project: Project, arguments: Sequence[str], watch: Callable[[Callable[[float], bool]], None]) -> int:
    """`watch` is called if jobs run, with a function that waits for some seconds and says whether they have ended."""
    project.plan()
    layout = project.layout
    layout.work.mkdir(parents=True, exist_ok=True)
    lock = FileLock(layout.work / "lock")  # Snakemake's own would outlive a killed run; this one is freed by the system
    try:
        lock.acquire(timeout=0)
    except Timeout:
        raise UserError(
            f"Another bytelab is building {layout.root}. Wait for it, or give this config another name."
        ) from None
    try:
        asked = layout.work / "asked.json"  # it becomes config.json only if jobs are really run
        write_if_changed(asked, snapshot(project.config))
        command = [sys.executable, "-P", "-m", "bytelab.pipeline.repairs", "--snakefile", SNAKEFILE]
        command += ["--configfile", str(asked), "--nolock", *_with_profile(arguments)]
        with subprocess.Popen(command, stderr=subprocess.PIPE) as snakemake:
            started = threading.Event()
            logger = threading.Thread(target=_keep_log, args=(snakemake.stderr, layout.snakemake_log, started))
            logger.start()

            def has_ended(seconds: float) -> bool:
                with suppress(subprocess.TimeoutExpired):
                    snakemake.wait(seconds)
                return snakemake.returncode is not None

            try:
                while not (started.is_set() or has_ended(0.1)):
                    pass
                if started.is_set():
                    watch(has_ended)
                return snakemake.wait()
            except KeyboardInterrupt:  # it got the signal too, and its jobs are saving
                return snakemake.wait() or 130
            finally:
                snakemake.wait()
                logger.join()
    finally:
        lock.release()
