"""What a config will cost, how far the work is, and what no config uses."""

import shutil
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import Timeout

from bytelab.config.identity import Spec, closure
from bytelab.config.loading import load_config
from bytelab.config.specs import RunSpec
from bytelab.errors import UserError
from bytelab.files import read_json
from bytelab.pipeline.building import FAILURE
from bytelab.pipeline.layout import RESULTS, Layout
from bytelab.pipeline.project import Project
from bytelab.store import Key, Store

_NAMING_LABELS = (
    "role",
    "arm",
    "builder",
    "method",
    "variant",
    "language",
    "flops",
    "compression",
    "size",
    "level",
    "seed",
)


def _totals(specs: list[Spec], project: Project) -> dict[str, Any]:
    costs = [project.costs.of(spec) for spec in specs]
    runs = [spec for spec in specs if isinstance(spec, RunSpec)]
    return {
        "runs": len(runs),
        "done": sum(map(project.store.has, runs)),
        "flops": sum(cost.flops for cost in costs),
        "bytes": round(sum(cost.text_bytes for cost in costs)),
        "disk_bytes": round(sum(cost.disk_bytes for cost in costs)),
    }


def _grid(entries: list[Any]) -> list[dict[str, Any]]:
    """Runs counted by what distinguishes them, sizes and seeds aside."""
    keys = ("role", "corpus", "language", "variant", "flops", "level")
    groups: dict[tuple, list[Any]] = {}
    for entry in entries:
        if isinstance(entry.spec, RunSpec):
            groups.setdefault(tuple((k, entry.labels[k]) for k in keys if k in entry.labels), []).append(entry)
    return [
        {
            **dict(key),
            "runs": len(group),
            "rates": sorted({e.labels["compression"] for e in group if "compression" in e.labels}),
            "widths": sorted({e.spec.model.width for e in group}),
        }
        for key, group in groups.items()
    ]


def cost_plan(project: Project) -> dict[str, Any]:
    """Sizes that the scaling study adds to bracket an optimum are counted only once they are known."""
    studies, every, warnings = {}, [], []
    for study in project.config.study_names:
        entries = [entry for entries in project.rounds(study) for entry in entries]
        specs = closure(entry.spec for entry in entries)
        studies[study] = _totals(specs, project) | {"grid": _grid(entries)}
        every += specs
        epochs: dict[str, list[float]] = {}
        for entry in entries:
            if isinstance(entry.spec, RunSpec) and (size := project.costs.train_bytes(entry.spec.corpus)):
                name = entry.labels.get("arm") or entry.labels.get("variant") or entry.labels.get("builder")
                if (passes := project.costs.of(entry.spec).text_bytes / size) > 1:
                    epochs.setdefault(name or entry.labels["role"], []).append(passes)
        warnings += [
            f"{study}: {len(passes)} runs of {name} would repeat their training text, up to {max(passes):.1f} times. "
            "Use more text or shorter runs."
            for name, passes in epochs.items()
        ]
    return {"name": project.config.name, **_totals(closure(every), project), "studies": studies, "warnings": warnings}


def layouts() -> list[Layout]:
    """Every config that has been run in this folder."""
    return [Layout(path.parent) for path in sorted(RESULTS.glob("*/config.json")) if (path.parent / "work").is_dir()]


def _plans(layout: Layout) -> dict[str, dict[str, Any]]:
    studies = load_config(layout.config).study_names
    return {study: read_json(layout.plan(study)) for study in studies if layout.plan(study).exists()}


def _is_held(store: Store, key: Key) -> bool:
    try:
        with store.lock(key).acquire(timeout=0):
            return False
    except Timeout:
        return True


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
    if store.scratch(key).exists() and _is_held(store, key):
        return Standing(key, name, "running", steps)
    if failure:
        return Standing(key, name, "failed", f"{failure['error']} Log: {failure['log']}")
    if damage := store.damage(key):
        return Standing(key, name, "damaged", damage)
    return Standing(key, name, "stopped" if progress else "waiting", steps)


def standings(layout: Layout) -> Iterator[tuple[str, Counter[str], list[Standing]]]:
    """For each study: its runs counted by state, and everything that is neither done nor waiting."""
    for study, plan in _plans(layout).items():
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
        for plan in _plans(layout).values()
        for key in plan["uses"]
    )
    return list(dict.fromkeys(note["error"] for note in notes if note.get("by_user")))


def unused() -> list[Path]:
    """Folders of the stores under results/ that no config there uses. A store elsewhere may serve others."""
    used, stores = set(), {RESULTS / "store"}
    for layout in layouts():
        config, plans = load_config(layout.config), _plans(layout)
        if len(plans) < len(config.study_names):
            raise UserError(f"{layout.root} has no whole plan, so its needs are unknown. Run it again, or delete it.")
        used |= {spec_id for plan in plans.values() for _, spec_id in plan["uses"]}
        if Path(config.store).resolve().is_relative_to(Path.cwd() / RESULTS):
            stores.add(Path(config.store))
    return [
        folder
        for root in sorted(stores)
        for folder in Store(root).contents()
        if folder.name not in used and not _is_held(Store(root), Key("", folder.name))
    ]


def remove(folders: list[Path]) -> None:
    for folder in folders:
        shutil.rmtree(folder)
