"""What a person sees while the workflow runs: one live display on a terminal, and otherwise a line now and then."""

import time
from collections.abc import Callable
from datetime import datetime, timedelta

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from bytelab.cli.output import duration, note
from bytelab.pipeline.progress import Activity, Overview, Watcher
from bytelab.pipeline.project import Project

MAX_ACTIVE = 10
FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 10, 600  # between lines; each pause is a fifth longer than the last


def _ending(progress: Overview) -> str:
    end = datetime.now() + timedelta(seconds=min(progress.seconds_left, 1e9))
    when = f"{end:%H:%M}" if progress.seconds_left < 20 * 3600 else f"{end:%Y-%m-%d %H:%M}"
    failures = f"{progress.failed} failed; " if progress.failed else ""
    return f"{failures}about {duration(progress.seconds_left)} left, until {when}"


def _details(activity: Activity) -> list[str]:
    steps = f"step {activity.step:,} of {activity.steps:,}" if activity.steps else ""
    return [steps, f"{activity.bpb:.3f} bits per byte" if activity.bpb else ""]


def screen(progress: Overview) -> Group:
    studies, active = Table.grid(padding=(0, 2)), Table.grid(padding=(0, 2))
    for study in progress.studies:
        runs = f"{study.runs_done:,} of {study.runs:,} runs" if study.runs else ""
        studies.add_row(Text(study.name, "bold"), ProgressBar(1, study.share, 28), f"{study.share:4.0%}", runs)
    active.add_column(overflow="fold")
    for activity in progress.active[:MAX_ACTIVE]:
        active.add_row(Text(activity.name), *_details(activity))
    if (more := len(progress.active) - MAX_ACTIVE) > 0:
        active.add_row(f"and {more:,} more")
    return Group(studies, "", active, Text(_ending(progress), "dim"))


def line(progress: Overview) -> str:
    studies = ", ".join(f"{study.name} {study.share:.0%}" for study in progress.studies)
    active = [", ".join(filter(None, [each.name, *_details(each)])) for each in progress.active[:2]]
    return " | ".join([f"{datetime.now():%H:%M:%S} {studies}", *active, _ending(progress)])


def _look(watcher: Watcher) -> Overview:
    for warning in watcher.new_warnings():
        note(f"warning: {warning}")
    return watcher.progress()


def follow(project: Project, words: list[str], has_ended: Callable[[float], bool]) -> None:
    watcher, console = Watcher(project, words), Console(stderr=True)
    note(f"Building {project.layout.root}. Snakemake's log is {project.layout.snakemake_log}.")
    if not console.is_interactive:
        pause = float(FIRST_PAUSE_SECONDS)
        note(line(_look(watcher)))
        while not has_ended(pause):
            note(line(_look(watcher)))
            pause = min(1.2 * pause, LONGEST_PAUSE_SECONDS)
    else:
        with Live(console=console, auto_refresh=False, transient=True) as live:
            pause = 0
            while not has_ended(pause):
                start = time.monotonic()
                live.update(screen(_look(watcher)), refresh=True)
                pause = max(1, 20 * (time.monotonic() - start))  # a large plan on a slow disk is read less often
    counts = (f"{study.name} {study.runs_done:,} of {study.runs:,}" for study in _look(watcher).studies if study.runs)
    note(f"Ended after {duration(time.time() - watcher.started)}. Runs done: {', '.join(counts) or 'none planned'}.")
