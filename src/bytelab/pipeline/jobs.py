"""Decides how each name that Snakemake asks for comes about.

A name that does not lead to its spec's entry in the store is stale. If the store has the entry, the name is only
linked to it. Otherwise a job builds it, or the job of another name does, which leads a batch of short ones.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, cast

from bytelab.config.identity import Spec, dump
from bytelab.config.specs import WEIGHTS, MeasureSpec, RunSpec, ShardSpec
from bytelab.errors import unknown
from bytelab.files import read_note, write_if_changed
from bytelab.pipeline.batches import batches_of, demands
from bytelab.pipeline.project import Plan
from bytelab.store import RECORD


@dataclass
class Job:
    after: list[str]  # names
    only_links: bool
    is_stale: bool = True
    builds: dict[str, Spec] = field(default_factory=dict)  # by name, its own first
    content: dict[str, Any] | None = None  # of its file; once that is settled, no other name can join


class Jobs:
    def __init__(self, plan: Plan, is_forced: Callable[[str], bool]) -> None:
        """`is_forced` says of a name whether the user asked to build it again."""
        self.project, self.is_forced = plan.project, is_forced
        self.layout, self.store = plan.project.layout, plan.project.store
        self._jobs: dict[str, Job] = {}
        self._leaders: dict[str, str] = {}  # by id, the name whose job builds it
        self._waited: set[str] = set()
        self._current: dict[str, bool] = {}
        self.follow(plan)

    def follow(self, plan: Plan) -> None:
        """There is a new plan after each round."""
        self.plan, self.names = plan, plan.names
        self._rounds: dict[str, tuple[str, int]] = {}
        self._batches: dict[str, tuple[Spec, ...]] = {}
        for study, own in plan.studies.items():
            for number, entries in enumerate(own.rounds):
                self._rounds |= {name: (study, number) for name, entry in entries.items() if entry.point}
                lacking = [e.spec for name, e in entries.items() if e.point and not self._is_built(name, e.spec)]
                for batch in batches_of(lacking, self.project.costs):
                    self._batches |= {spec.id: batch for spec in batch}

    def waits_for(self, name: str) -> tuple[str, int] | None:
        """The study and the round that must end before we know what the name stands for, such as a tuned rate."""
        study, number = self._rounds.get(name, ("", 0))
        if not number or (open_round := self.plan.studies[study].open_round) is None or number <= open_round:
            return None
        self._waited.add(name)  # Snakemake chooses its rule now, and keeps to it
        return study, open_round

    def lacks_weights(self, spec: Spec) -> bool:
        """As a run whose record came from another machine."""
        return isinstance(spec, RunSpec) and not (self.store.folder(spec) / WEIGHTS).exists() and self.store.has(spec)

    def is_out_of_reach(self, spec: Spec) -> bool:
        """A study does not train such a run again, for its record's sake or to measure it."""
        is_unmeasured = isinstance(spec, MeasureSpec) and not self.store.has(spec)
        return self.lacks_weights(cast(MeasureSpec, spec).run if is_unmeasured else spec)

    def _is_built(self, name: str, spec: Spec) -> bool:
        if isinstance(spec, ShardSpec) and self.store.is_spent(spec) and not self.store.has(spec.whole):
            return False
        return self.store.has(spec) and not self.lacks_weights(spec) and not self.is_forced(name)

    def _needs(self, name: str, spec: Spec) -> list[str]:
        is_built = self._is_built(name, spec)
        needs = (need for need in self.project.needs(spec) if not (is_built and self.lacks_weights(need)))
        return [self.names.first[need.id] for need in needs if need.id in self.names.first]

    def _is_current(self, name: str) -> bool:
        if name not in self._current:
            spec = self.names.specs.get(name)
            self._current[name] = (
                spec is not None
                and self._is_built(name, spec)
                and self.layout.is_linked(name, self.store.folder(spec))
                and all(map(self._is_current, self._needs(name, spec)))
            )
        return self._current[name]

    def _as_before(self, name: str) -> Job | None:
        """Snakemake repeats a job whose rule or inputs have changed, so a current name keeps the job that made it."""
        before = read_note(self.layout.job(name))
        if not {"id", "after", "only_links"} <= set(before):
            return None
        if before["id"] != self.names.specs[name].id or not all(map(self._is_current, before["after"])):
            return None
        if name in self._waited and before["only_links"]:
            return None
        return Job(before["after"], before["only_links"], is_stale=False, content=before)

    def job(self, name: str) -> Job:
        if name not in self._jobs:
            if name not in self.names.specs:
                raise unknown("name", name, self.names.specs, str(self.layout.root), listed=False)
            self._jobs[name] = (self._is_current(name) and self._as_before(name)) or self._new(name)
        return self._jobs[name]

    def _new(self, name: str) -> Job:
        spec = self.names.specs[name]
        needs, batch = self._needs(name, spec), self._batches.get(spec.id, (spec,))
        if name not in self._waited and not name.startswith("tokenizers/published/"):
            if self._is_built(name, spec):
                return Job(needs, only_links=True)
            if leader := self._leaders.get(spec.id) or self._join(name, batch):
                return Job([*needs, leader], only_links=True)
        self._leaders.setdefault(spec.id, name)
        # Others may join later, when its inputs can no longer change.
        after = [*needs, *(self.names.first[need.id] for other in batch if other is not spec for need in other.needs)]
        return Job(list(dict.fromkeys(after)), only_links=False, builds={name: spec})

    def _join(self, name: str, batch: tuple[Spec, ...]) -> str | None:
        """Only what is asked for joins, so a single model is trained alone."""
        spec = self.names.specs[name]
        needs = set(self._needs(name, spec))
        for leader in filter(None, (self._leaders.get(other.id) for other in batch)):
            if (job := self._jobs[leader]).content is None and needs <= set(job.after):
                job.builds[name], self._leaders[spec.id] = spec, leader
                return leader
        return None

    def content(self, name: str) -> dict[str, Any]:
        """All that the job needs, so that it can run by hand and a cluster's node need not plan again."""
        job, training = self.job(name), self.project.config.training
        if job.content is None:
            job.content = {"id": self.names.specs[name].id, "after": job.after, "only_links": job.only_links}
            if job.builds:
                again = [
                    spec for each, spec in job.builds.items() if self.store.has(spec) and not self._is_built(each, spec)
                ]
                job.content |= {
                    "results": str(self.layout.root),
                    "store": self.project.config.store,
                    "device": training.device,
                    "checkpoint_seconds": training.checkpoint_seconds,
                    "shards": self.project.costs.shard_count(self.names.specs[name]),
                    "tensorboard": training.tensorboard,
                    "names": {spec.id: each for each, spec in job.builds.items()},
                    "replaces": {spec.id: (self.store.folder(spec) / RECORD).stat().st_mtime_ns for spec in again},
                    **demands(list(job.builds.values()), self.project.costs),
                    "specs": dump(job.builds.values()),
                }
        return job.content

    def write(self, name: str) -> None:
        write_if_changed(self.layout.job(name), json.dumps(self.content(name)))
