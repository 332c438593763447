"""Finds a study's code by its name."""

from collections.abc import Mapping
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

from bytelab.config.parts import STUDIES
from bytelab.config.schema import Config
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
    def title(self) -> str:
        return STUDIES.module(STUDIES.find(self.name)).TITLE

    def plan(self, planner: Planner) -> list[Round]:
        return self._module("plan").plan(self.config.settings_of(self.name), planner)

    def analyse(self, results: "list[Result]") -> "Findings":
        return self._module("analysis").analyse(results, self.config)

    def plots(self) -> "Mapping[str, Plot]":
        return self._module("figures").PLOTS

    def sources(self) -> list[Path]:
        return sorted(_FOLDER.glob(f"{self.name}/*.py"))


def study_named(name: str, config: Config) -> BuiltIn:
    if name in STUDIES.names:
        return BuiltIn(name, config)
    from bytelab.studies.custom import FromFile

    return FromFile(name, config)
