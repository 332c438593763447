"""What a config will cost, for `bytelab plan`."""

from collections import Counter
from typing import Any

from bytelab.config.identity import Spec
from bytelab.config.specs import CorpusSpec, RunSpec
from bytelab.families.family import family_label, total_parameters
from bytelab.model.counts import BlockShape, trunk_parameters
from bytelab.pipeline.duration import Durations
from bytelab.pipeline.limits import job_obstacles, peak_disk_bytes, require_room_for_init
from bytelab.pipeline.project import Plan, Project
from bytelab.studies.planning import Entry


def _totals(specs: list[Spec], project: Project, studies: int = 1) -> dict[str, Any]:
    costs = [project.costs.of(spec) for spec in specs]
    runs = [spec for spec in specs if isinstance(spec, RunSpec)]
    return {
        "runs": len(runs),
        "done": sum(map(project.has, runs)),
        "flops": sum(cost.flops for cost in costs),
        "bytes": round(sum(cost.text_bytes for cost in costs)),
        "disk_bytes": round(peak_disk_bytes(project, specs)),
        "gpu_hours": sum(cost.seconds * cost.gpus for cost in costs) / 3600,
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


def _extremes(plan: Plan) -> dict[str, Any]:
    """Among single jobs. Downloads are left out, since they are not submitted, and a run covers its evaluation."""
    costs = {
        plan.names.first[spec.id]: plan.project.costs.of(spec)
        for spec in plan.uses
        if getattr(spec, "whole", spec).kind not in ("download", "evaluation")
    }
    longest = max(costs, key=lambda name: costs[name].seconds)
    largest = max(costs, key=lambda name: (costs[name].gpus, costs[name].memory_mb))
    hungriest = max(costs, key=lambda name: costs[name].memory_mb)
    return {
        "longest_job": {"name": longest, "hours": costs[longest].seconds / 3600},
        "largest_request": {"name": largest, "gpus": costs[largest].gpus, "nodes": costs[largest].nodes},
        "most_memory": {"name": hungriest, "memory_mb": costs[hungriest].memory_mb},
    }


def _unread_text(plan: Plan) -> list[str]:
    most_read: dict[CorpusSpec, float] = {}
    for run in (spec for spec in plan.uses if isinstance(spec, RunSpec)):
        most_read[run.corpus] = max(most_read.get(run.corpus, 0), plan.project.costs.of(run).text_bytes)
    return [
        f"{plan.names.first[corpus.id]}: no run reads more than {read / 1e9:.3g} of its {size / 1e9:.3g} GB, and all "
        "of it is prepared. Lower its max_train_bytes or max_bytes to save time and disk."
        for corpus, read in most_read.items()
        if (size := plan.project.costs.train_bytes(corpus) or 0) > max(1e9, 3 * read)
    ]


def cost_plan(project: Project) -> dict[str, Any]:
    """Sizes that the scaling study adds to bracket an optimum are counted only once they are known."""
    plan, studies, warnings = project.plan(), {}, []
    require_room_for_init(project, plan.names, plan.uses)
    for study, own in plan.studies.items():
        entries, specs = [entry for _, entry in own.entries], own.uses
        studies[study] = _totals(specs, project) | {"grid": _grid(entries), "models": _models(specs)}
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
    totals = _totals(plan.uses, project, len(studies)) | _extremes(plan)
    warnings += [*dict.fromkeys(project.planner.warnings), *plan.small_test_texts(), *_unread_text(plan)]
    warnings += [f"on a cluster: {each}" for each in job_obstacles(project, plan.names, plan.uses, on_cluster=True)]
    return {"name": project.config.name, **totals, "studies": studies, "warnings": warnings}
