"""What the benchmarks share: a line of their table, and the cost of a command."""

import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

from bytelab.config.specs import CorpusSpec
from bytelab.store import Store

BYTELAB = [sys.executable, "-m", "bytelab.cli"]
HEADER = "| work | bytelab | beside | ratio | target |\n|---|---|---|---|---|"
# Measured from a small parent, since a child's peak memory starts from its parent's.
_PEAK_MEMORY = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


class Row(NamedTuple):
    work: str
    ours: str
    beside: str
    ratio: float  # above 1 where ours does better
    target: float | None

    def __str__(self) -> str:
        target = f"{self.target:.3g}{', missed' * (self.ratio < self.target)}" if self.target else ""
        return f"| {self.work} | {self.ours} | {self.beside} | {self.ratio:.2f} | {target} |"


def english_novels() -> tuple[CorpusSpec, Store]:
    """The `reference` preset's main corpus, built in the current folder's store if it is not there."""
    from bytelab.config.identity import closure
    from bytelab.config.loading import load_config
    from bytelab.pipeline.building import build
    from bytelab.store import Workplace
    from bytelab.studies.planning import Planner

    planner = Planner(load_config("reference"))
    corpus = planner.corpus("novels-en", "")
    if not planner.store.has(corpus):
        for spec in closure([corpus]):
            build(spec, Workplace(planner.store))
    return corpus, planner.store


def measured(command: list[str], folder: Path | None = None) -> tuple[float, float]:
    """Seconds, and the peak megabytes of its largest process."""
    start = time.perf_counter()
    result = subprocess.run([sys.executable, "-c", _PEAK_MEMORY, *command], cwd=folder, capture_output=True, text=True)
    if result.returncode:
        sys.exit(f"{result.stderr[-4000:]}\nfailed: {command}")
    return time.perf_counter() - start, int(result.stdout.split()[-1]) / 1000
