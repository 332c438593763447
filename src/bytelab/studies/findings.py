"""What every study's analysis reads and returns."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, cast

import pandas as pd

from bytelab.config.identity import R
from bytelab.config.records import CorpusRecord, Record, RunRecord, TrialRecord
from bytelab.stats.claims import Claim
from bytelab.stats.rounding import rounded
from bytelab.studies.labels import Labels, Role

_RUN_FACTS = (
    "status", "bpb", "raw_bpb", "tune_bpb", "leaks", "steps", "bytes", "epochs", "parameters", "total_parameters",
    "trunk_flops", "local_flops", "padding_flops", "overflow_share",
)  # fmt: skip
_WORDS = {"status", "leaks"}


@dataclass(frozen=True)
class Result:
    """A planned entry, and its record if it was built."""

    kind: str
    id: str
    labels: Labels
    record: Record | None
    path: str | None = None  # of its folder, within the results


@dataclass
class Findings:
    scale: str  # at which this was measured
    paper_scale: str
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    claims: list[Claim] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    shown: dict[str, str] = field(default_factory=dict)  # captions of the tables that the page prints
    answer: list[str] = field(default_factory=list)  # in sentences, the main one first
    details: list[str] = field(default_factory=list)  # lesser findings, listed after the claims

    def for_a_paper(self, rows: pd.DataFrame, side: str, top: str, caption: str) -> None:
        """Chooses the table that a paper shows and draws: `estimate`, `low` and `high` by two of the rows' columns."""
        self.tables["paper"] = rows.reindex(columns=[side, top, "estimate", "low", "high"]).dropna(subset="estimate")
        self.shown["paper"] = caption

    def claim(self, key: str) -> Claim:
        return next(each for each in self.claims if each.key == key)


def built(results: list[Result], role: Role, kind: type[R]) -> list[tuple[Labels, R]]:
    """The labels and records of the finished entries with that role, whose records are of that kind."""
    return [
        (result.labels, cast(R, result.record)) for result in results if result.record and result.labels.role == role
    ]


def _run_row(result: Result) -> dict[str, Any]:
    row = {"id": result.id, "path": result.path, "role": str(result.labels.role), **result.labels.columns()}
    if not (record := cast(RunRecord | None, result.record)):
        return row | {"status": "missing"}
    spec, nominal = record["spec"], result.labels.compression
    family = record["family"]
    facts = {
        **{name: record.get(name) for name in _RUN_FACTS},
        "family": family,
        "seed": spec["seed"],
        "width": spec["model"]["width"],
        "layers": spec["model"]["layers"],
        "optimizer": record["optimizer"],
        "learning_rate": spec["optimizer"]["learning_rate"],
        "flops": spec["budget_flops"] or record["flops"],
        "flops_reached": record["flops"],
        # A subword model has no rate to aim for: its nominal one is its tokenizer's.
        "compression": nominal and (nominal if family == "latent" else record["compression"]),
        "compression_reached": record["test_compression"],
        "device": record["provenance"]["device"],
    }
    # A key of the grid names its column, so what the run did under that name steps aside.
    return row | {f"{name}_reached" if name in result.labels.grid else name: value for name, value in facts.items()}


def runs_table(results: list[Result]) -> pd.DataFrame:
    """A row per run, the missing ones too. `bpb` is a true code length, or empty."""
    table = pd.DataFrame([_run_row(result) for result in results if result.kind == "run"])
    for name in ("id", "path", "role", "family", "device", "status", "leaks", "tuned_by"):
        table[name] = table.get(name)
    for name in (*_RUN_FACTS, "flops", "flops_reached", "compression", "width", "layers", "learning_rate"):
        if name not in _WORDS:
            table[name] = pd.to_numeric(table[name]) if name in table else math.nan
    sweeps = table.tuned_by
    # Until its sweep has ended, a run's learning rate is a stand-in.
    table["is_untuned"] = sweeps.isin(sweeps[(table.role == Role.SWEEP) & (table.status == "missing")].dropna())
    return table


def _group(run: pd.Series) -> str:
    """An arm has runs at several sizes and under several recipes, and a note on some is not one on all."""
    known = run.dropna()
    name = next(str(known[key]) for key in ("arm", "variant", "builder", "method", "role") if key in known)
    recipe = f" under {known.recipe}" if known.get("recipe") else ""
    return name + recipe + (f" at level {known.level:g}" if known.get("level") else "")


def _listing(rows: pd.DataFrame) -> str:
    groups = rows.apply(_group, axis=1)
    return ", ".join(f"{name} ({count})" for name, count in groups.value_counts(sort=False).items())


def common_notes(results: list[Result], own: Sequence[str] = ()) -> list[str]:
    """What any reader must know before trusting a study's numbers, with the study's `own`. The gravest come first."""
    runs, notes = runs_table(results), []
    for rows, what in (
        (runs[runs.status == "missing"], "are missing, so this study is incomplete (`bytelab status` says why)"),
        (runs[runs.status == "diverged"], "diverged and are left out, which flatters what remains of their arms"),
        (runs[runs.epochs > 1], f"read their training text more than once (up to {runs.epochs.max():.1f} times)"),
    ):
        if len(rows):
            notes.append(f"{len(rows)} of {len(runs)} runs {what}: {_listing(rows)}.")
    if others := [result.kind for result in results if result.kind != "run" and not result.record]:
        notes.append(f"{len(others)} other results are missing: {', '.join(sorted(set(others)))}.")
    notes += own
    if runs.device.nunique() > 1:
        notes.append(f"These runs come from different devices: {', '.join(sorted(runs.device.dropna().unique()))}.")
    origins = [cast(RunRecord, r.record)["provenance"] for r in results if r.kind == "run" and r.record]
    for library in ("torch", "tokenizers", "sentencepiece"):
        versions = sorted({each["versions"][library] for each in origins if library in each.get("versions", {})})
        if len(versions) > 1:
            notes.append(f"These runs come from different versions of {library}: {', '.join(versions)}.")
    for labels, trial in built(results, Role.TRIAL, TrialRecord):
        if "failure" in trial:
            notes.append(f"The arm {labels.arm} could not be tested for leaks on a CPU: {trial['failure']}")
    for labels, record in built(results, Role.CORPUS, CorpusRecord):
        if record["split"] != "by document":
            notes.append(f"The corpus {str(labels.corpus).partition('@')[0]} was split {record['split']}.")
    return list(dict.fromkeys(notes))


def training_bytes(results: list[Result], corpus: str) -> float:
    found = (record for labels, record in built(results, Role.CORPUS, CorpusRecord) if labels.corpus == corpus)
    return next((record["splits"]["train"]["bytes"] for record in found), math.nan)


def span(values: pd.Series) -> str:
    return " to ".join(dict.fromkeys([rounded(values.min()), rounded(values.max())]))


def along(values: Mapping[str, float], what: str) -> str:
    """A measure on each rung of a ladder, in words; nothing if there is no ladder."""
    known = {rung: value for rung, value in values.items() if math.isfinite(value)}
    listed = ", ".join(f"{value:.4f} at {rung}" for rung, value in known.items())
    return f"by {what}: {listed}" if len(known) > 1 else ""
