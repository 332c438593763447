"""How far the work of each config is."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bytelab.config.loading import load_config
from bytelab.files import read_json
from bytelab.pipeline.building import FAILURE
from bytelab.pipeline.layout import RESULTS, Layout
from bytelab.store import Key, Store

_NAMING_LABELS = (
    "role", "arm", "builder", "method", "variant", "language", "flops", "compression", "size", "level", "recipe",
    "seed",
)  # fmt: skip


def layouts() -> list[Layout]:
    """Every config that has been run in this folder."""
    return [Layout(path.parent) for path in sorted(RESULTS.glob("*/config.json")) if (path.parent / "work").is_dir()]


def plans_of(layout: Layout) -> dict[str, dict[str, Any]]:
    studies = load_config(layout.config).study_names
    return {study: read_json(layout.plan(study)) for study in studies if layout.plan(study).exists()}


def _read_note(path: Path) -> dict[str, Any]:
    try:
        return read_json(path)
    except (OSError, ValueError):  # its job may finish at any moment
        return {}


@dataclass(frozen=True)
class Standing:
    key: Key
    name: str
    state: str  # done, diverged, running, stopped, failed, damaged or waiting
    detail: str = ""


def _standing(store: Store, key: Key, name: str) -> Standing:
    if store.has(key):
        diverged = key.kind == "run" and (store.record(key) or {}).get("status") == "diverged"
        return Standing(key, name, "diverged" if diverged else "done")
    progress, failure = (_read_note(store.scratch(key) / file) for file in ("progress.json", FAILURE))
    steps = f"step {progress['step']:,} of {progress['steps']:,}" if progress else ""
    if store.scratch(key).exists() and store.is_held(key):
        return Standing(key, name, "running", steps)
    if failure:
        return Standing(key, name, "failed", f"{failure['error']} Log: {failure['log']}")
    if damage := store.damage(key):
        return Standing(key, name, "damaged", damage)
    return Standing(key, name, "stopped" if progress else "waiting", steps)


def standings(layout: Layout) -> Iterator[tuple[str, Counter[str], list[Standing]]]:
    """For each study: its runs counted by state, and everything that is neither done nor waiting."""
    for study, plan in plans_of(layout).items():
        labels = {entry["id"]: entry["labels"] for entry in plan["entries"]}
        found = []
        for key in map(Key._make, plan["uses"]):
            own = labels.get(key.id, {})
            name = " ".join(
                f"{k}={own[k]:g}" if isinstance(own[k], float) else f"{k}={own[k]}" for k in _NAMING_LABELS if k in own
            )
            found.append(_standing(Store(Path(plan["store"])), key, name))
        counts = Counter(each.state for each in found if each.key.kind == "run")
        yield study, counts, [each for each in found if each.state not in ("done", "waiting")]


def mistakes(layout: Layout) -> list[str]:
    """The messages of the jobs that failed on a user's mistake, which Snakemake's output would bury."""
    notes = (
        _read_note(Store(Path(plan["store"])).scratch(Key(*key)) / FAILURE)
        for plan in plans_of(layout).values()
        for key in plan["uses"]
    )
    return list(dict.fromkeys(note["error"] for note in notes if note.get("by_user")))
