"""Finds a study's code by its name."""

from collections.abc import Mapping
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

from bytelab.config.parts import STUDIES
from bytelab.config.schema import Config
from bytelab.studies.evaluating import evaluations
from bytelab.studies.planning import Planner, Round

if TYPE_CHECKING:
    from bytelab.plot.style import Plot
    from bytelab.studies.findings import Findings, Result

_FOLDER = Path(__file__).parent


@dataclass(frozen=True)
class BuiltIn:
    name: str
    config: Config

    def _module(self, name: str) -> ModuleType:
        return import_module(f"bytelab.studies.{self.name}.{name}")

    @property
    def about(self) -> ModuleType:
        """With the study's `TITLE`, its `QUESTION`, its `HEADLINE` figure, and any `PAPERS`."""
        return STUDIES.module(STUDIES.find(self.name))

    @property
    def title(self) -> str:
        return self.about.TITLE

    @property
    def _is_evaluated_here(self) -> bool:
        """A comparison's own plan and tables hold its measures."""
        return self.name != "compare" and hasattr(self.config.settings_of(self.name), "evaluate")

    def plan(self, planner: Planner) -> list[Round]:
        settings = self.config.settings_of(self.name)
        rounds = self._module("plan").plan(settings, planner)
        if self._is_evaluated_here:
            entries = [entry for each in rounds for entry in each]
            rounds[-1] += evaluations(entries, settings.evaluate, planner, f"studies.{self.name}.evaluate")
        return rounds

    def analyse(self, results: "list[Result]") -> "Findings":
        from bytelab.studies.measured import add_evaluation

        analysis = self._module("analysis")
        findings = analysis.analyse(results, self.config)
        findings.answer = self._module("answer").answer(findings)
        if self._is_evaluated_here:
            add_evaluation(findings, results, self.config)
            findings.answer += getattr(analysis, "evaluation_notes", lambda *_: [])(findings.tables, self.config)
        return findings

    def plots(self) -> "Mapping[str, Plot]":
        from bytelab.plot.measures import PLOTS

        return self._module("figures").PLOTS | PLOTS

    def sources(self) -> list[Path]:
        return sorted(_FOLDER.glob(f"{self.name}/*.py"))


def study_named(name: str, config: Config) -> BuiltIn:
    if name in STUDIES.names:
        return BuiltIn(name, config)
    from bytelab.studies.custom import FromFile

    return FromFile(name, config)
