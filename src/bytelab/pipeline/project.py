"""A config, and everything that it asks for. Planning writes nothing among the results."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from bytelab.config.identity import Spec, closure
from bytelab.config.schema import Config
from bytelab.config.specs import WEIGHTS, CorpusSpec, MeasureSpec, RunSpec
from bytelab.errors import UserError
from bytelab.migration.stores import migrate
from bytelab.pipeline.costs import Costs
from bytelab.pipeline.layout import RESULTS, Layout
from bytelab.pipeline.names import Names
from bytelab.pipeline.records import adopt
from bytelab.pipeline.snapshot import snapshot
from bytelab.shards import shards_of
from bytelab.studies.catalog import study_named
from bytelab.studies.enough_text import too_little
from bytelab.studies.labels import COMPARED, Labels, Role
from bytelab.studies.planning import Entry, Planner, Round
from bytelab.studies.trials import with_trials


@dataclass(frozen=True)
class StudyPlan:
    rounds: list[dict[str, Entry]]  # by name
    entries: list[tuple[str, Entry]]  # its corpora, then those of every round
    uses: list[Spec]  # all of those, and what they need
    open_round: int | None  # the first whose records later ones are waiting for


class Project:
    def __init__(self, config: Config) -> None:
        self.config = config
        self.layout = Layout(RESULTS / config.name)
        self.planner = Planner(config)
        self.store = self.planner.store
        self.costs = Costs(self.planner)
        self._has_adopted = False

    def rounds(self, study: str) -> list[Round]:
        self.planner.unpinned.clear()
        rounds = with_trials(study_named(study, self.config).plan(self.planner))
        downloads = [Entry(spec, Labels(Role.DOWNLOAD)) for spec in self.planner.unpinned.values()]
        return [downloads, *rounds] if downloads else rounds

    def needs(self, spec: Spec) -> tuple[Spec, ...]:
        """Its shards too."""
        count = self.costs.shard_count(spec)
        return (*spec.needs, *shards_of(spec, count)) if count > 1 else spec.needs

    def parts(self, spec: Spec) -> list[Spec]:
        """The entries behind a name. A run has its evaluation beside it."""
        return [spec, self.planner.evaluation(spec)] if isinstance(spec, RunSpec) else [spec]

    def folders(self, spec: Spec) -> list[Path]:
        return list(map(self.store.folder, self.parts(spec)))

    def has(self, spec: Spec) -> bool:
        return all(map(self.store.has, self.parts(spec)))

    def lacks_weights(self, spec: Spec) -> bool:
        """As a run whose record came from another machine."""
        return isinstance(spec, RunSpec) and self.store.has(spec) and not (self.store.folder(spec) / WEIGHTS).exists()

    def is_out_of_reach(self, spec: Spec) -> bool:
        """A study does not train such a run again, neither for its name's sake nor to measure it."""
        if isinstance(spec, MeasureSpec):
            return not self.store.has(spec) and self.is_out_of_reach(spec.run)
        return self.lacks_weights(spec) and self.has(spec)

    def plan(self) -> "Plan":
        """As far as the store's records allow now. A wrong name or a missing file fails here, before any work.

        The store first gains what the results folder or an older format holds, which may decide later rounds.
        """
        if self.config.training.tensorboard and not find_spec("tensorboard"):
            raise UserError("training.tensorboard: install TensorBoard, with `pip install tensorboard`.")
        if not self._has_adopted:
            adopt(self.layout, self.store)
            self._has_adopted = True
        while True:
            self.costs = Costs(self.planner)
            plan = Plan(self)
            if not migrate(self.store, plan.uses, self.planner.warnings):
                return plan
            self.planner = Planner(self.config)


class Plan:
    def __init__(self, project: Project) -> None:
        self.project, self.names = project, Names(project.planner)
        rounds = {study: project.rounds(study) for study in project.config.study_names}
        self.studies = {study: self._named(study, each) for study, each in rounds.items()}

    def _named(self, study: str, rounds: list[Round]) -> StudyPlan:
        project = self.project
        uses = closure((entry.spec for entries in rounds for entry in entries), project.needs)
        used = {spec.id for spec in uses}
        corpora = [
            Entry(spec, Labels(Role.CORPUS, name, project.config.language_of(name)))
            for name, spec in sorted(project.planner.corpora.items())
            if spec.id in used
        ]
        first, *named = ([(self.names.add(study, entry), entry) for entry in each] for each in [corpora, *rounds])
        for spec in uses:
            self.names.shared(study, spec)
        evaluations = [part for spec in uses for part in project.parts(spec)[1:]]
        self.names.first |= {each.id: self.names.first[each.needs[0].id] for each in evaluations}
        unfinished = (n for n, each in enumerate(rounds[:-1]) if not all(project.has(e.spec) for e in each))
        entries = [pair for each in [first, *named] for pair in each]
        return StudyPlan(list(map(dict, named)), entries, uses + evaluations, next(unfinished, None))

    @property
    def uses(self) -> list[Spec]:
        return list({spec.id: spec for plan in self.studies.values() for spec in plan.uses}.values())

    @cached_property
    def _judged_corpora(self) -> list[CorpusSpec]:
        """Those whose test text decides claims about models. A scaling study's other languages are not among them."""
        corpora = {}
        for study, plan in self.studies.items():
            main = getattr(self.project.config.settings_of(study), "corpus", None)
            for _, entry in plan.entries:
                if isinstance(entry.spec, RunSpec) and (entry.labels.role in COMPARED or entry.labels.corpus == main):
                    corpora[entry.spec.corpus.id] = entry.spec.corpus
        return list(corpora.values())

    def small_test_texts(self) -> list[str]:
        """A warning for each corpus that is built, and holds out too little for a verdict on its models."""
        warnings = []
        for corpus in self._judged_corpora:
            record = self.project.store.record(corpus)
            if not record or "origins" not in record:
                continue
            if reason := too_little(record["splits"]["test"]["bytes"], len(set(record["origins"]))):
                warnings.append(
                    f"{self.names.first[corpus.id]}: its models will get no verdict, since {reason}. By default, that "
                    "takes a corpus of 40 documents and 400 kB. If each line is a document, set `documents: line`."
                )
        return warnings

    def asked_for(self, words: Sequence[str]) -> list[Spec]:
        """By these arguments of Snakemake's. Where they name rules, it is left open, and nothing is returned."""
        root = f"{self.project.layout.root}/"
        if any(word in ("doctor", "-U") or word.startswith(("--until", "--omit-from")) for word in words):
            return []
        wanted = [spec for word in words if word in self.studies for spec in self.studies[word].uses]
        for path in (word.removeprefix(root) for word in words if word.startswith(root)):
            named = [spec for name, spec in self.names.specs.items() if f"{path}/".startswith(f"{name}/")]
            study = self.studies.get(path.partition("/")[0])
            wanted += named or (study.uses if study else self.uses)
        return closure(wanted, self.project.needs) if wanted else self.uses

    def names_of(self, study: str) -> list[str]:
        """Those that a whole study has."""
        plan = self.studies[study]
        names = [
            self.names.first[spec.id]
            for spec in plan.uses
            if spec.kind not in ("shard", "evaluation", "run", "measure")
        ]
        names += [name for name, entry in plan.entries if not self.project.is_out_of_reach(entry.spec)]
        return list(dict.fromkeys(names))

    def written(self, study: str) -> dict[str, Any]:
        """The study's plan as its file holds it. The `keys` of a name are the kinds and ids of its entries."""
        plan, project = self.studies[study], self.project

        def keys(spec: Spec) -> list[list[str]]:
            return [[part.kind, part.id] for part in project.parts(spec)]

        named = {spec.id: (self.names.first[spec.id], spec) for spec in plan.uses if spec.kind != "evaluation"}
        named |= {entry.spec.id: (name, entry.spec) for name, entry in reversed(plan.entries)}
        return {
            "config": snapshot(project.config, study),
            "uses": {name: keys(spec) for name, spec in named.values()},
            "entries": [
                {"path": name, "keys": keys(entry.spec), "labels": entry.labels.stored()}
                for name, entry in plan.entries
            ],
        }
