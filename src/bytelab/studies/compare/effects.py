"""Each arm's paired effect on each measure, at each point of the grid."""

from collections.abc import Iterator
from typing import cast

import numpy as np
import pandas as pd
from statsmodels.stats.multitest import multipletests

from bytelab.config.records import MeasureRecord
from bytelab.config.schema import Config
from bytelab.stats.claims import ALPHA
from bytelab.stats.power import seeds_needed
from bytelab.studies.compare.plan import MIN_STEPS, PIECES
from bytelab.studies.compare.settings import Settings
from bytelab.studies.findings import Result, built, runs_table
from bytelab.studies.held_out import HeldOut, compare
from bytelab.studies.labels import Role

LOSS = "bpb"
SAME_RUN = "it is the same run as the baseline"
_NUMBERS = ["estimate", "low", "high", "p", "standard_error", "text_low", "text_high", "detectable"]


def arm_runs(results: list[Result]) -> pd.DataFrame:
    runs = runs_table(results)
    return runs[runs.role == Role.ARM]


def measured(results: list[Result]) -> pd.DataFrame:
    """A row per run and measure, the loss first. `value` is on the test text of `corpus`, if that is not empty."""
    runs = arm_runs(results)
    tables = [runs.assign(measure=LOSS, value=runs.bpb, run=runs.id)]
    names: dict[str | None, dict[str, None]] = {}
    for labels, record in built(results, Role.MEASURE, MeasureRecord):
        names.setdefault(labels.measure, {}).update(dict.fromkeys(record["values"]))
    rows = []
    for result in results:
        if result.labels.role != Role.MEASURE or result.labels.measure == PIECES:
            continue
        values = cast(MeasureRecord, result.record)["values"] if result.record else {}
        status = "done" if values else "diverged" if result.record else "missing"
        for name in names.get(result.labels.measure) or [""]:
            measure = ".".join(filter(None, [result.labels.measure, name]))
            own = {"id": result.id, "status": status, "measure": measure, "value": values.get(name)}
            rows.append(result.labels.columns() | own)
    return pd.concat([*tables, pd.DataFrame(rows)], ignore_index=True).astype({"value": float})


def by_point(table: pd.DataFrame, settings: Settings) -> Iterator[tuple[dict, pd.DataFrame]]:
    for values, rows in table.groupby(list(settings.grid), sort=False) if settings.grid else [((), table)]:
        yield dict(zip(settings.grid, values, strict=True)), rows


def _against_baseline(
    rows: pd.DataFrame, runs: pd.DataFrame, settings: Settings, held_out: HeldOut | None, margin: float
) -> pd.DataFrame:
    baseline = settings.baseline_arm
    table = compare(rows.assign(bpb=rows.value), baseline, "bpb", held_out, margin).rename(columns={"bpb": "mean"})
    ids, steps = runs.groupby("arm").id.agg(frozenset), runs.groupby("arm").steps.min()
    table["same_run"] = [ids[arm] == ids[baseline] for arm in table.index]
    for arm in table.index:
        if steps[arm] < min(MIN_STEPS, steps[baseline]):
            reasons = [table.shortfall[arm], f"it trains for only {steps[arm]:.0f} steps"]
            table.loc[arm, "shortfall"] = "; ".join(filter(None, reasons))
    # A run differs from itself by exactly nothing, and that is no evidence.
    table.loc[table.same_run, _NUMBERS] = np.nan
    table.loc[table.same_run, ["equivalent", "shortfall"]] = [False, SAME_RUN]
    return table.rename_axis("arm").reset_index()


def effects_table(results: list[Result], settings: Settings, config: Config) -> pd.DataFrame:
    """Holm's correction holds within a measure, over all arms and points."""
    if len(settings.arms) == 1:
        return pd.DataFrame(columns=["arm", "measure", "estimate", "low", "high"])
    tables, every = [], measured(results)
    runs = [rows for _, rows in by_point(every[every.measure == LOSS], settings)]
    for measure, own in every.groupby("measure", sort=False):
        corpus = own.corpus.iloc[0]
        held_out = HeldOut.of(results, corpus, config.training.eval_bytes) if pd.notna(corpus) else None
        table = pd.concat(
            [
                _against_baseline(rows, at_point, settings, held_out, config.margin).assign(measure=measure, **point)
                for (point, rows), at_point in zip(by_point(own, settings), runs, strict=True)
            ],
            ignore_index=True,
        )
        tested = ~table.same_run
        if tested.any():
            table.loc[tested, "p_holm"] = multipletests(table.p[tested].fillna(1), method="holm")[1]
        table["p_holm"] = table.p_holm.where(table.p.notna())
        table["significant"] = table.p_holm < ALPHA
        # The margin is in bits per byte, so it says nothing about another kind of measure.
        table["equivalent"] &= held_out is not None
        is_open = ~(table.significant | table.equivalent)
        table["seeds_needed_for"] = table.estimate.abs().clip(lower=config.margin if held_out else 0).where(is_open)
        table["seeds_needed"] = [
            seeds_needed(row.seeds_needed_for, row.standard_error * row.seeds**0.5, row.seeds, tested.sum())
            for row in table.itertuples()
        ]
        tables.append(table)
    table = pd.concat(tables, ignore_index=True)
    first = ["arm", "measure", "estimate", "low", "high", *settings.grid]
    return table[[*first, *(name for name in table if name not in first)]]
