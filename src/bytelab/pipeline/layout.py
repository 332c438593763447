"""Where one config's results go."""

from dataclasses import dataclass
from pathlib import Path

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

    def task(self, kind: str, task_id: str) -> Path:
        return self.work / "tasks" / kind / f"{task_id}.json"

    def receipt(self, kind: str, task_id: str) -> Path:
        """Snakemake's output for a task. Snakemake deletes and locks its outputs, so the store's are not those."""
        return self.work / "done" / kind / task_id

    def log(self, kind: str, name: str) -> Path:
        return self.root / "logs" / kind / f"{name}.log"

    def plan(self, study: str) -> Path:
        return self.work / "plans" / f"{study}.json"

    def preview(self, study: str) -> Path:
        """A dry run's plan, where it differs from the one that the results belong to."""
        return self.work / "previews" / f"{study}.json"

    def listing(self, folder: Path) -> Path:
        """The names of the files that a study's tables or figures had when they were made."""
        return self.work / "listings" / f"{folder.parent.name}-{folder.name}.json"

    def records(self, study: str) -> Path:
        return self.root / study / "records.jsonl"

    def summary(self, study: str) -> Path:
        return self.root / study / "summary.json"

    def tables(self, study: str) -> Path:
        return self.root / study / "tables"

    def figures(self, study: str) -> Path:
        return self.root / study / "figures"
