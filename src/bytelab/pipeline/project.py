"""A config as the Snakefile sees it: paths, inputs and resources, worked out on demand."""

import json
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from bytelab import studies
from bytelab.config.identity import closure, digest
from bytelab.config.loading import snapshot
from bytelab.config.schema import Config
from bytelab.files import read_json, write_if_changed
from bytelab.pipeline.costs import Costs
from bytelab.pipeline.layout import RESULTS, Layout
from bytelab.pipeline.resources import RESOURCES, requests
from bytelab.pipeline.tasks import Task, tasks_for
from bytelab.studies.planning import Entry, Planner, Round

PACKAGE = Path(studies.__file__).parents[1]


class Project:
    def __init__(self, config: Config) -> None:
        self.config = config
        self.layout = Layout(RESULTS / config.name)
        self.planner = Planner(config)
        self.store = self.planner.store
        self.costs = Costs(self.planner)
        self.settings_id = digest(snapshot(config))
        self._settled: dict[str, list[str]] = {}
        self._tasks: dict[tuple[str, str], dict[str, Any]] = {}
        self._prepared: set[tuple[str, str]] = set()

    def rounds(self, study: str) -> list[Round]:
        return studies.stage(study, "plan").plan(getattr(self.config.studies, study), self.planner)

    def validate(self) -> None:
        """Plan every study, so that a wrong name or a missing file stops the workflow before any work."""
        for study in self.config.study_names:
            self.rounds(study)

    def _prepare(self, task: Task) -> str:
        """Write the task's file, and make its receipt say what the store says."""
        receipt = self.layout.receipt(task.kind, task.id)
        if (task.kind, task.id) not in self._prepared:
            self._prepared.add((task.kind, task.id))
            write_if_changed(self.layout.task(task.kind, task.id), task.file_text(self.costs))
            if not all(map(self.store.has, task.specs)):
                receipt.unlink(missing_ok=True)
            elif not receipt.exists():
                write_if_changed(receipt, "")
        return str(receipt)

    def _write_plan(self, study: str, entries: list[Entry], is_real: bool) -> Path:
        used = {spec.id: spec.kind for spec in closure(entry.spec for entry in entries)}
        corpora = [
            Entry(spec, {"role": "corpus", "corpus": name, "language": self.planner.language(name)})
            for name, spec in sorted(self.planner.corpora.items())
            if spec.id in used
        ]
        listed = [{"kind": e.spec.kind, "id": e.spec.id, "labels": e.labels} for e in [*corpora, *entries]]
        settings = getattr(self.config.studies, study).model_dump(mode="json")
        plan = {
            "store": self.config.store,
            "settings": [settings, self.config.margin],
            "uses": [[kind, spec_id] for spec_id, kind in used.items()],
        }
        path, text = self.layout.plan(study), json.dumps({**plan, "entries": listed})
        if not is_real and not (path.exists() and path.read_text() == text):
            path = self.layout.preview(study)
        write_if_changed(path, text)
        return path

    def _drop_incomplete(self, study: str) -> None:
        """Snakemake sees tables and figures as one folder each, so one that has lost a file must go."""
        for folder in (self.layout.tables(study), self.layout.figures(study)):
            listing = self.layout.listing(folder)
            if listing.exists() and not all((folder / name).exists() for name in read_json(listing)):
                shutil.rmtree(folder, ignore_errors=True)

    def study_inputs(self, study: str, await_round: Callable[[str], Any], is_real: bool) -> list[str]:
        """The study's receipts. `await_round` is Snakemake's checkpoint: it raises until that round is done.

        Unless the jobs will really run, the folder's config, plans, tables and figures stay as they are.
        """
        if study in self._settled:
            return self._settled[study]
        if is_real:
            write_if_changed(self.layout.config, snapshot(self.config))
            self._drop_incomplete(study)
        rounds, receipts = self.rounds(study), []
        for number, entries in enumerate(rounds):
            tasks = tasks_for([entry.spec for entry in entries], self.costs)
            own = [self._prepare(task) for task in tasks]
            receipts += own
            if number + 1 < len(rounds) and not all(self.store.has(entry.spec) for entry in entries):
                # Later rounds are guesses until now, but a partial report should list them as missing.
                self._write_plan(study, [entry for each in rounds for entry in each], is_real)
                round_id = digest(own)
                needs = [[task.kind, task.id] for task in tasks]
                write_if_changed(self.layout.task("round", round_id), json.dumps({"needs": needs}))
                self.layout.receipt("round", round_id).unlink(missing_ok=True)
                await_round(round_id)
        plan = self._write_plan(study, [entry for each in rounds for entry in each], is_real)
        self._settled[study] = [str(plan), *dict.fromkeys(receipts)]
        return self._settled[study]

    def _task(self, kind: str, task_id: str) -> dict[str, Any]:
        if (kind, task_id) not in self._tasks:
            self._tasks[kind, task_id] = read_json(self.layout.task(kind, task_id))
        return self._tasks[kind, task_id]

    def needs(self, kind: str, task_id: str) -> list[str]:
        return [str(self.layout.receipt(*need)) for need in self._task(kind, task_id)["needs"]]

    def resources(self, kind: str) -> dict[str, Callable[..., Any]]:
        """Snakemake's resource functions for a kind of task."""

        def function(name: str) -> Callable[..., Any]:
            return lambda wildcards, attempt: requests(self._task(kind, wildcards.task), self.config.cluster, attempt)[
                name
            ]

        return {name: function(name) for name in RESOURCES}

    def threads(self, kind: str) -> Callable[..., int]:
        return lambda wildcards: self._task(kind, wildcards.task)["cpus"]

    def partial_report(self) -> None:
        """After a failure: a report of what there is, which says what is missing."""
        if all(self.layout.plan(study).exists() for study in self.config.study_names):
            subprocess.run([*self.step_command(in_conda=False), "partial", str(self.layout.root)])

    @staticmethod
    def step_command(in_conda: bool) -> list[str]:
        """A conda environment brings its own Python and libraries, but not this package."""
        python = ["env", f"PYTHONPATH={PACKAGE.parent}", "python"] if in_conda else [sys.executable]
        return [*python, "-P", "-m", "bytelab.pipeline"]

    @staticmethod
    def sources(*patterns: str) -> list[str]:
        """Code whose change should redo an analysis or a figure."""
        return sorted(str(path) for pattern in patterns for path in PACKAGE.glob(pattern))
