"""How far a config is while it runs, and when it should end. The store says, so it holds on a cluster too."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from bytelab.errors import UserError
from bytelab.files import read_note
from bytelab.pipeline.building import FAILURE
from bytelab.pipeline.duration import Durations
from bytelab.pipeline.project import Project
from bytelab.train import PROGRESS

TRUST_SECONDS = 60  # of work done, after which the pace seen counts as much as the pace expected


@dataclass(frozen=True)
class StudyProgress:
    name: str
    runs: int
    runs_done: int
    share: float  # of its expected time


@dataclass(frozen=True)
class Activity:
    name: str
    step: int | None = None
    steps: int | None = None
    bpb: float | None = None  # at the last point of its curve


@dataclass(frozen=True)
class Overview:
    studies: list[StudyProgress]
    active: list[Activity]
    failed: int
    seconds_left: float


class Watcher:
    def __init__(self, project: Project, words: Sequence[str]) -> None:
        """`words` are Snakemake's arguments, which may ask for only a part of the config."""
        self.project, self.started, self._words = project, time.time(), words
        self._done: set[str] = set()
        self._before: dict[str, float] | None = None  # the share of each entry that an earlier command did
        self._warned: set[str] = set()
        self._planned: list[float] = []
        self._durations = Durations(project)
        self._plan_again()

    def _plan_again(self) -> None:
        self._plan = self.project.plan()
        self._asked = {spec.id: spec for spec in self._plan.asked_for(self._words) or self._plan.uses}

    def _follow_rounds(self) -> None:
        planned = [path.stat().st_mtime for path in [self.project.layout.planned] if path.exists()]
        if self._planned and planned != self._planned:
            with suppress(UserError):  # the user may be editing a file that the config names
                self._plan_again()
        self._planned = planned

    def _is_recent(self, path: Path) -> bool:
        with suppress(OSError):
            return path.stat().st_mtime >= self.started - 2
        return False

    def new_warnings(self) -> list[str]:
        """Those that only a built corpus can give, each once."""
        new = [each for each in self._plan.small_test_texts() if each not in self._warned]
        self._warned.update(new)
        return new

    def progress(self) -> Overview:
        self._follow_rounds()
        store, names, specs = self.project.store, self._plan.names.first, self._asked
        self._done |= {spec.id for spec in specs.values() if spec.id not in self._done and store.has(spec)}
        shares, active, failed = dict.fromkeys(self._done & specs.keys(), 1.0), [], 0
        for scratch in sorted(path for path in (store.root / "unfinished").glob("*") if path.name in specs):
            note = read_note(scratch / PROGRESS)
            shares.setdefault(scratch.name, note["step"] / note["steps"] if note else 0)
            if self._is_recent(scratch / "staging"):
                active.append(Activity(names[scratch.name], **note))
            else:
                failed += self._is_recent(scratch / FAILURE)
        before = shares if self._before is None else self._before
        # A run goes back to its last checkpoint.
        self._before = {each: min(share, before.get(each, 0)) for each, share in shares.items()}
        seconds = {spec_id: self._durations.of(spec) for spec_id, spec in specs.items()}
        studies = []
        for study, plan in self._plan.studies.items():
            if any(entry.point and entry.spec.id in specs for _, entry in plan.entries):
                own = [spec for spec in plan.uses if spec.id in specs]
                runs = [spec.id in self._done for spec in own if spec.kind == "run"]
                share = sum(seconds[s.id] * shares.get(s.id, 0) for s in own) / sum(seconds[s.id] for s in own)
                studies.append(StudyProgress(study, len(runs), sum(runs), share))
        each_left = [seconds[each] * (1 - shares.get(each, 0)) for each in specs]
        left = max(sum(each_left), self._durations.workers * max(each_left, default=0))  # a run has one worker
        done = sum(seconds[each] * (share - self._before[each]) for each, share in shares.items())
        pace = (time.time() - self.started + TRUST_SECONDS / self._durations.workers) / (done + TRUST_SECONDS)
        return Overview(studies, active, failed, left * pace + self._durations.reporting_seconds)
