"""Where one config's results go."""

import os
from dataclasses import dataclass
from pathlib import Path

from bytelab.store import RECORD

RESULTS = Path("results")


@dataclass(frozen=True)
class Layout:
    root: Path

    @property
    def config(self) -> Path:
        """The config with everything that it extends filled in."""
        return self.root / "config.json"

    @property
    def work(self) -> Path:
        return self.root / "work"

    @property
    def snakemake_log(self) -> Path:
        return self.root / "logs" / "snakemake.log"

    def record(self, name: str) -> Path:
        return self.root / name / RECORD

    def job(self, name: str) -> Path:
        return self.work / "jobs" / f"{name}.json"

    def plan(self, study: str) -> Path:
        return self.work / "plans" / f"{study}.json"

    def records(self, study: str) -> Path:
        return self.root / study / "records.jsonl"

    def summary(self, study: str) -> Path:
        return self.root / study / "summary.json"

    def captions(self, study: str) -> Path:
        """Of the figures that were drawn, by name."""
        return self.root / study / "captions.json"

    def tables(self, study: str) -> Path:
        return self.root / study / "tables"

    def figures(self, study: str) -> Path:
        return self.root / study / "figures"

    def way_to(self, entry: Path, name: str) -> Path:
        """From a name's folder to its entry in the store. It is relative, so that results/ can be moved."""
        return Path(os.path.relpath(entry.resolve(), (self.root / name).resolve()))

    def is_linked(self, name: str, entry: Path) -> bool:
        try:
            return all(file.samefile(self.root / name / file.name) for file in entry.iterdir())
        except OSError:
            return False

    def link(self, name: str, entry: Path) -> None:
        """A name is a real folder of links, so that deleting it or anything in it leaves the store whole."""
        folder = self.root / name
        folder.mkdir(parents=True, exist_ok=True)
        for file in entry.iterdir():
            (folder / file.name).unlink(missing_ok=True)
            (folder / file.name).symlink_to(self.way_to(entry, name) / file.name)
