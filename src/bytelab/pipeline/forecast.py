"""What a config will cost, for `bytelab plan`."""

from collections import Counter
from typing import Any

from bytelab.config.identity import Spec, closure
from bytelab.config.specs import RunSpec
from bytelab.families.family import family_label, total_parameters
from bytelab.model.counts import BlockShape, trunk_parameters
from bytelab.pipeline.duration import Durations
from bytelab.pipeline.project import Project
from bytelab.studies.planning import Entry


def _totals(specs: list[Spec], project: Project, studies: int = 1) -> dict[str, Any]:
    costs = [project.costs.of(spec) for spec in specs]
    runs = [spec for spec in specs if isinstance(spec, RunSpec)]
    return {
        "runs": len(runs),
        "done": sum(map(project.store.has, runs)),
        "flops": sum(cost.flops for cost in costs),
        "bytes": round(sum(cost.text_bytes for cost in costs)),
        "disk_bytes": round(sum(cost.disk_bytes for cost in costs)),
        "wall_seconds": round(Durations(project).wall_seconds(specs, studies)),
    }


def _grid(entries: list[Entry]) -> list[dict[str, Any]]:
    """Runs counted by what distinguishes them, sizes and seeds aside."""
    keys = ("role", "corpus", "language", "variant", "flops", "level", "recipe")
    groups: dict[tuple, list[tuple[float | None, int]]] = {}
    for entry in entries:
        if isinstance(entry.spec, RunSpec):
            key = tuple((name, value) for name in keys if (value := getattr(entry.labels, name)) is not None)
            groups.setdefault(key, []).append((entry.labels.compression, entry.spec.model.width))
    return [
        {
            **dict(key),
            "runs": len(group),
            "rates": sorted({bytes_per_piece for bytes_per_piece, _ in group if bytes_per_piece}),
            "widths": sorted({width for _, width in group}),
        }
        for key, group in groups.items()
    ]


def _models(specs: list[Spec]) -> list[dict[str, Any]]:
    """Each distinct model. What an intervention adds is not counted."""
    runs = Counter((family_label(spec), spec.model) for spec in specs if isinstance(spec, RunSpec))
    return [
        {
            "family": family,
            **{name: getattr(model, name) for name in ("width", "layers", "heads", "head_width")},
            "kv_heads": model.kv_heads or model.heads,
            "feed_forward": BlockShape.of(model).feed_forward,
            "symbols": model.outputs,
            "parameters": trunk_parameters(model),
            "total_parameters": total_parameters(model),
            "runs": count,
        }
        for (family, model), count in runs.items()
    ]


def cost_plan(project: Project) -> dict[str, Any]:
    """Sizes that the scaling study adds to bracket an optimum are counted only once they are known."""
    studies, every, warnings = {}, [], []
    for study in project.config.study_names:
        entries = [entry for entries in project.rounds(study) for entry in entries]
        specs = closure(entry.spec for entry in entries)
        studies[study] = _totals(specs, project) | {"grid": _grid(entries), "models": _models(specs)}
        every += specs
        epochs: dict[str, list[float]] = {}
        for entry in entries:
            if isinstance(entry.spec, RunSpec) and (size := project.costs.train_bytes(entry.spec.corpus)):
                name = entry.labels.arm or entry.labels.variant or entry.labels.builder
                if (passes := project.costs.of(entry.spec).text_bytes / size) > 1:
                    epochs.setdefault(name or entry.labels.role, []).append(passes)
        warnings += [
            f"{study}: {len(passes)} runs of {name} would repeat their training text, up to {max(passes):.1f} times. "
            "Use more text or shorter runs."
            for name, passes in epochs.items()
        ]
    totals = _totals(closure(every), project, len(studies))
    warnings += dict.fromkeys(project.planner.warnings)
    return {"name": project.config.name, **totals, "studies": studies, "warnings": warnings}
