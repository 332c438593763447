"""The input functions, parameters and resources of the rules, for one config."""

import json
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache, cached_property, partial
from itertools import chain
from pathlib import Path
from typing import Any

from snakemake.io import ancient

from bytelab.config.identity import Spec, digest
from bytelab.config.schema import Config
from bytelab.errors import UserError
from bytelab.files import read_json, read_note, write_if_changed
from bytelab.pipeline.folder import is_analysed, note_plan, prepare, require_own
from bytelab.pipeline.jobs import Job, Jobs
from bytelab.pipeline.launch import STARTED
from bytelab.pipeline.project import Project
from bytelab.pipeline.resources import RESOURCES, requests
from bytelab.pipeline.snapshot import snapshot
from bytelab.store import RECORD
from bytelab.studies.catalog import study_named

PACKAGE = Path(__file__).parents[1]
_OWN = Path(".snakemake", "bytelab")  # for files that a dry run may write too
_RULES = {"run": "train", "entropy": "entropies"}  # any other kind is built by the rule of its name
Wildcards = Any


def _is_forced(dag_settings: Callable[[], Any], root: Path, name: str, spec: Spec) -> bool:
    """Snakemake has its settings only once the rules are read. In a module, a rule's name may have a prefix."""
    if (asked := dag_settings()).forceall:
        return True
    rule, words = _RULES.get(spec.kind, spec.kind), [*asked.forcerun, *(asked.targets if asked.forcetargets else ())]
    return any(f"_{word}".endswith(f"_{rule}") or root / name in (Path(word), Path(word).parent) for word in words)


class Workflow:
    def __init__(
        self, config: Config, dag_settings: Callable[[], Any], is_on_a_node: bool, await_round: Callable[..., Any]
    ) -> None:
        """`await_round`, a checkpoint, raises until a round is done. A cluster's node plans nothing."""
        self.project, self.is_on_a_node, self.await_round = Project(config), is_on_a_node, await_round
        self.config, self.layout = config, self.project.layout
        self.settings = json.dumps(snapshot(config))
        self._has_started = False
        self._plans: dict[str, dict[str, Any]] = {}
        self._group_on_a_node = cache(lambda specs: read_json(self.layout.specs(specs)))
        if not is_on_a_node:
            require_own(config, self.layout)
            self.jobs = Jobs(self.project.plan(), partial(_is_forced, dag_settings, self.layout.root))

    def _await(self, open_round: Callable[[], tuple[str, int] | None]) -> None:
        while waiting := open_round():
            self.await_round(study=waiting[0], round=waiting[1])
            self.jobs.follow(self.project.plan())
            if self._has_started:
                note_plan(self.jobs.plan)
            if open_round() == waiting:
                raise UserError(f"Results of {waiting[0]} are missing from {self.config.store}. Use `bytelab run`.")

    def _record(self, name: str) -> str:
        return str(self.layout.root / name / RECORD)

    # Jobs that build.

    def _job_file(self, name: str) -> list[str]:
        job = self.jobs.due(name) or self.jobs.finished(name)
        return [str(self.jobs.file(job))] if job else []

    def job(self, wildcards: Wildcards) -> dict[str, Any]:
        if self.is_on_a_node:
            return self._group_on_a_node(wildcards.specs)["jobs"][wildcards.job]
        return self.jobs.content(Job(wildcards.specs, wildcards.job))

    def priority(self, wildcards: Wildcards) -> int:
        """Runs go seed by seed, so that an early stop leaves a comparison. A seed's longest go first, or they would
        end alone."""
        if self.is_on_a_node:
            return 0
        return self.job(wildcards)["seconds"].bit_length() - 64 * self.jobs.seed_number(wildcards.job)

    def specs_text(self, wildcards: Wildcards, output: Any) -> str:
        return "" if self.is_on_a_node else json.dumps(self.jobs.group(wildcards.specs))

    def needs(self, *kinds: str) -> Callable[[Wildcards], list[str]]:
        """The input function for the entries of those kinds that a job reads. A shard has no name, only its job."""

        def inputs(wildcards: Wildcards) -> list[str]:
            needs = {} if self.is_on_a_node else self.job(wildcards)["needs"]
            names = [name for name, (kind, _) in needs.items() if kind in kinds]
            return [*chain(*map(self._job_file, names))] if kinds == ("shard",) else list(map(self._record, names))

        return inputs

    def resources(self) -> dict[str, Callable[..., Any]]:
        def function(resource: str) -> Callable[..., Any]:
            return lambda wildcards, attempt: requests(self.job(wildcards), self.config.cluster, attempt)[resource]

        return {resource: function(resource) for resource in RESOURCES}

    def doctors_request(self) -> dict[str, Any]:
        """Two GPUs if a node has them, to try them together."""
        cluster, on_gpu = self.config.cluster, self.config.training.device == "cuda"
        gpus = min(2, cluster.gpus_per_node, self.config.training.gpus or 2) * on_gpu
        job = {"seconds": 600, "memory_mb": 24_000 if on_gpu else 6000, "gpus": gpus, "cpus": 4, "nodes": 1}
        return {name: value for name, value in requests(job, cluster, 1).items() if value is not None}

    # Names.

    def job_of(self, wildcards: Wildcards) -> Any:
        """The file of the job that builds a name's entry, or the entry's own record if no job here has had to."""
        self._await(lambda: self.jobs.waits_for(wildcards.name))
        return self._job_file(wildcards.name) or ancient(f"{self.entries(wildcards)[0]}/{RECORD}")

    def entries(self, wildcards: Wildcards) -> list[str]:
        return list(map(str, self.project.folders(self.jobs.spec(wildcards.name))))

    # Studies.

    def round_inputs(self, wildcards: Wildcards) -> list[str]:
        rounds = self.jobs.plan.studies[wildcards.study].rounds[: int(wildcards.round) + 1]
        names = {name: None for each in rounds for name, e in each.items() if not self.project.is_out_of_reach(e.spec)}
        return list(map(self._record, names))

    @cached_property
    def now(self) -> str:
        """A file that is new at each start. It makes a checkpoint run even though later files exist."""
        write_if_changed(path := _OWN / f"{self.config.name}.now", str(time.time_ns()))
        return str(path)

    def last_round(self, wildcards: Wildcards) -> list[str]:
        """Waits for all rounds but the last, which then is known."""

        def open_round() -> tuple[str, int] | None:
            number = self.jobs.plan.studies[wildcards.study].open_round
            return None if number is None else (wildcards.study, number)

        self._await(open_round)
        return []

    def study_inputs(self, wildcards: Wildcards) -> list[str]:
        self.last_round(wildcards)
        return list(map(self._record, self.jobs.plan.names_of(wildcards.study)))

    def plan_text(self, wildcards: Wildcards) -> str:
        """It stays as it was for as long as the analysis that was made from it is whole."""
        if self.jobs.plan.studies[study := wildcards.study].open_round is not None:
            return ""
        if study not in self._plans:
            plan, before = self.jobs.plan.written(study), read_note(self.layout.plan(study))
            is_current = plan.items() <= before.items() and is_analysed(self.jobs.plan, study)
            self._plans[study] = before if is_current else plan | {"follows": digest(before)}
        return json.dumps(self._plans[study])

    def analysis_code(self, wildcards: Wildcards) -> list[str]:
        own = study_named(wildcards.study, self.config).sources()
        shared = sources("studies/*.py", "stats/*.py", "pipeline/results.py", "report/*.py")
        return [*(str(path) for path in own if path.stem not in ("figures", "drawing")), *shared]

    def figure_code(self, wildcards: Wildcards) -> list[str]:
        return [*map(str, study_named(wildcards.study, self.config).sources()), *sources("plot/*.py")]

    def start(self) -> None:
        self._has_started = True
        prepare(self.jobs.plan)
        print(STARTED, self.layout.root, file=sys.stderr, flush=True)

    def partial_report(self) -> None:
        """After a failure: a report of what there is, which says what is missing."""
        subprocess.run([*python_command(in_conda=False), "bytelab.pipeline", "partial", str(self.layout.root)])


def template() -> Any:
    """It renders a rule's parameter `text`. Its path is the same wherever bytelab is installed."""
    write_if_changed(path := _OWN / "text.j2", "{{ params.text }}")
    return ancient(str(path))


def python_command(in_conda: bool) -> list[str]:
    """It runs a module of ours. A conda environment brings its own Python and libraries, but not this package."""
    if not in_conda:
        return [sys.executable, "-P", "-m"]
    # The folder above the package may hold all of the launcher's libraries, which would hide the pinned ones.
    alone = (_OWN / digest(str(PACKAGE))).absolute()
    alone.mkdir(parents=True, exist_ok=True)
    with suppress(FileExistsError):
        (alone / "bytelab").symlink_to(PACKAGE)
    return ["env", f"PYTHONPATH={alone}", "python", "-P", "-m"]


def sources(*patterns: str) -> list[str]:
    """Code whose change should redo an analysis or a figure."""
    return sorted(str(path) for pattern in patterns for path in PACKAGE.glob(pattern))
