"""Finds a study's code by its name."""

from collections.abc import Mapping
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

from bytelab.config.parts import STUDIES
from bytelab.config.plugins import is_plugin
from bytelab.config.schema import Config, is_comparison
from bytelab.errors import UserError
from bytelab.studies.design.settings import Repeats
from bytelab.studies.evaluating import evaluations
from bytelab.studies.planning import Planner, Round

if TYPE_CHECKING:
    from bytelab.plot.style import Plot
    from bytelab.studies.compare.settings import Settings
    from bytelab.studies.findings import Findings, Result

_FOLDER = Path(__file__).parent


@dataclass(frozen=True)
class BuiltIn:
    name: str
    config: Config

    @property
    def _package(self) -> str:
        return self.name

    def _module(self, name: str) -> ModuleType:
        return import_module(f"bytelab.studies.{self._package}.{name}")

    @property
    def about(self) -> ModuleType:
        """With its `TITLE`, `QUESTION` and `HEADLINE` figure, and any `PAPERS`, `IS_CENTRAL` or `IS_BACKGROUND`."""
        return STUDIES.module(STUDIES.find(self._package))

    @property
    def title(self) -> str:
        return self.about.TITLE

    @property
    def _is_evaluated(self) -> bool:
        return hasattr(self.config.settings_of(self.name), "evaluate")

    def plan(self, planner: Planner) -> list[Round]:
        settings = self.config.settings_of(self.name)
        if getattr(getattr(settings, "models", settings), "init", None):
            raise UserError(f"studies.{self.name}: its claims are about new models. Use `init` under `compare`.")
        rounds = self._module("plan").plan(settings, planner)
        if self._is_evaluated:
            entries = [entry for each in rounds for entry in each]
            rounds[-1] += evaluations(entries, settings.evaluate, planner, f"studies.{self.name}.evaluate")
        return rounds

    def _add_design(self, findings: "Findings", results: "list[Result]", design: object, baseline: str) -> None:
        """What every design gets."""
        from bytelab.studies.ladders import add_ladder
        from bytelab.studies.tuning import add_tuning

        if isinstance(design, Repeats):
            add_tuning(findings, results)
            add_ladder(findings, results, design, baseline, self.config.training.width_per_scale)

    def analyse(self, results: "list[Result]") -> "Findings":
        from bytelab.studies.measured import add_blocks, add_evaluation, baseline_of

        analysis, settings = self._module("analysis"), self.config.settings_of(self.name)
        findings = analysis.analyse(results, self.config)
        findings.answer = self._module("answer").answer(findings)
        self._add_design(findings, results, getattr(settings, "models", settings), baseline_of(results))
        if self._is_evaluated:
            add_blocks(findings, results, self.config)
            add_evaluation(findings, results, self.config)
            findings.details += getattr(analysis, "evaluation_notes", lambda *_: [])(findings.tables, self.config)
        return findings

    def plots(self) -> "Mapping[str, Plot]":
        from bytelab.plot import ladders, measures, style, tuning

        figures = self._module("figures")
        colours = getattr(figures, "arm_colour", style.colour)
        return ladders.plots(colours) | figures.PLOTS | measures.plots(colours) | tuning.PLOTS

    def sources(self) -> list[Path]:
        return sorted(_FOLDER.glob(f"{self._package}/*.py"))


class Comparison(BuiltIn):
    """A config may have several, under different names. Its own plan and tables hold its measures."""

    _package = "compare"

    @property
    def _design(self) -> "Settings":
        return self.config.settings_of(self.name)

    @property
    def _where(self) -> str:
        return f"studies.{self.name}"

    @property
    def title(self) -> str:
        return self.about.TITLE if self.name == "compare" else f"Compare: {self.name.removeprefix('compare-')}"

    def plan(self, planner: Planner) -> list[Round]:
        return self._module("plan").plan(self._design, planner, self._where)

    def analyse(self, results: "list[Result]") -> "Findings":
        findings = self._module("analysis").analyse(results, self._design, self.config)
        findings.answer = self._module("answer").answer(findings) + findings.answer
        self._add_design(findings, results, self._design, self._design.baseline_arm)
        return findings


def study_named(name: str, config: Config) -> BuiltIn:
    key = config.study_keys[name]
    if is_plugin(key):
        from bytelab.studies.custom import FromFile

        return FromFile(name, config)
    return Comparison(name, config) if is_comparison(key) else BuiltIn(name, config)
