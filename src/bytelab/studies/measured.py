"""Each arm's paired effect on each measure of a study's models."""

from collections.abc import Iterator, Sequence
from typing import Any, cast

import numpy as np
import pandas as pd
import scipy

from bytelab.config.records import MeasureRecord
from bytelab.config.schema import Config
from bytelab.stats.claims import ALPHA
from bytelab.stats.effects import holm, mean_effect
from bytelab.stats.power import seeds_needed
from bytelab.studies.evaluating import BREAKDOWN, LOSS, PIECES
from bytelab.studies.findings import Findings, Result, built, runs_table
from bytelab.studies.held_out import HeldOut, compare
from bytelab.studies.labels import COMPARED, PLACEBO, Role
from bytelab.studies.planning import point_name


def loss_rows(results: list[Result]) -> pd.DataFrame:
    """A row per run of a design's blocks, with its test loss as a measure."""
    runs = runs_table(results)
    runs = runs[runs.role.isin(COMPARED)]
    return runs.assign(measure=LOSS, value=runs.bpb, run=runs.id, steps=runs.get("steps_reached", runs.steps))


def measure_rows(results: list[Result]) -> pd.DataFrame:
    """A row per run and number. `value` is a loss on the test text of `corpus`, if that is not empty."""
    names: dict[str | None, dict[str, None]] = {}
    for labels, record in built(results, Role.MEASURE, MeasureRecord):
        names.setdefault(labels.measure, {}).update(dict.fromkeys(record["values"]))
    runs, rows = {run["id"]: run for run in runs_table(results).to_dict("records")}, []
    for result in results:
        labels, record = result.labels, cast(MeasureRecord, result.record or {"values": {}})
        if labels.role != Role.MEASURE or labels.measure == PIECES:
            continue
        run = runs[labels.run]
        facts = {name: run[name] for name in ("steps", "tune_bpb", "parameters", "is_untuned")}
        facts |= {"id": result.id, "corpus": labels.corpus, "status": run["status"] if result.record else "missing"}
        for name in names.get(labels.measure) or [""]:
            value = None if run["status"] == "diverged" else record["values"].get(name)
            own = {"measure": ".".join(filter(None, [labels.measure, name])), "value": value}
            rows.append(labels.columns() | facts | own | ({} if name else dict(record.get("task", {}))))
    return pd.DataFrame(rows).astype({"value": float}) if rows else pd.DataFrame()


def block_keys(results: list[Result]) -> list[str]:
    """The columns that tell a design's blocks apart."""
    return ["block", "equal"] if any(each.labels.equal == "bytes" for each in results) else ["block"]


def by_point(table: pd.DataFrame, keys: Sequence[str]) -> Iterator[tuple[dict[str, Any], pd.DataFrame]]:
    for values, rows in table.groupby(list(keys), sort=False) if keys else [((), table)]:
        yield dict(zip(keys, values, strict=True)), rows


def _is_at_chance(baseline: pd.DataFrame) -> bool:
    """Unless it beats guessing both over the task's items and over seeds."""
    if "chance" not in baseline or baseline.chance.isna().all():
        return False
    chance, accuracy = baseline.chance.max(), mean_effect(baseline.value)
    noise = scipy.stats.norm.isf(ALPHA / 2) * (chance * (1 - chance) / baseline["items"].max()) ** 0.5
    return bool(accuracy.estimate - noise <= chance or accuracy.low <= chance)


def _against(baseline: str, rows: pd.DataFrame, held_out: HeldOut | None, margin: float) -> pd.DataFrame:
    table = compare(rows.assign(bpb=rows.value), baseline, "bpb", held_out, margin).rename(columns={"bpb": "mean"})
    own = rows[rows.arm == baseline]
    table = table.assign(baseline=baseline, baseline_mean=own.value.mean(), at_chance=_is_at_chance(own))
    return table.assign(baseline_parameters=own.parameters.max()).rename_axis("arm").reset_index()


def _is_part(effects: pd.DataFrame) -> pd.Series:
    return effects.measure.str.startswith(f"{BREAKDOWN}.")


def _corrected(table: pd.DataFrame, margin: float) -> pd.DataFrame:
    """Adds Holm's correction over all arms and points, and the seeds that an open effect needs under it.

    The loss is one family, its parts are another, and all further measures a third, since the report picks among
    them. The placebo is apart, and so are equal FLOPs and equal bytes, since a verdict needs both.
    """
    is_in_bits, tested = table.pop("is_in_bits"), table[~table.same_run]
    apart = [tested.measure == LOSS, _is_part(tested), tested.arm == PLACEBO]
    families = tested.groupby([*apart, tested.equal] if "equal" in tested else apart).p
    table["p_holm"], tests = families.transform(holm), families.transform("size")
    table["significant"] = table.p_holm < ALPHA
    # The margin is in bits per byte, so it says nothing about another kind of measure.
    table["equivalent"] &= is_in_bits
    is_open = ~(table.significant | table.equivalent | _is_part(table))
    wanted = table.estimate.abs().clip(lower=margin * is_in_bits)
    table["needs_more_text"] = is_open & ((table.text_high - table.text_low) / 2 >= wanted)
    table["seeds_needed_for"] = wanted.where(is_open & ~table.needs_more_text & (table.shortfall == ""))
    table["seeds_needed"] = [
        seeds_needed(row.seeds_needed_for, row.standard_error * row.seeds**0.5, row.seeds, tests.get(row.Index, 1))
        for row in table.itertuples()
    ]
    return table


def effects_table(
    every: pd.DataFrame, keys: Sequence[str], baseline: str | None, results: list[Result], config: Config
) -> pd.DataFrame:
    """Arms are compared within each value of `keys`, with `baseline` if it is there and otherwise with the first."""
    points, first = [], ["arm", "measure", "estimate", "low", "high", *keys]
    for measure, own in every.groupby("measure", sort=False):
        texts = {name: HeldOut.of(results, name, config.training.eval_bytes) for name in own.corpus.dropna().unique()}
        for point, rows in by_point(own, keys):
            if rows.arm.nunique() > 1:
                base = baseline if baseline and baseline in set(rows.arm) else rows.arm.iloc[0]
                effects = _against(base, rows, texts.get(rows.corpus.iloc[0]), config.margin)
                points.append(effects.assign(measure=measure, is_in_bits=bool(texts), **point))
    if not points:
        return pd.DataFrame(columns=first)
    table = pd.concat(points, ignore_index=True)
    is_lacking = _is_part(table) & table.estimate.isna()  # as a subword model lacks parts by place
    table = _corrected(table[~is_lacking].reset_index(drop=True), config.margin)
    return table[[*first, *(name for name in table if name not in first)]]


def add_measures(
    findings: Findings, every: pd.DataFrame, effects: pd.DataFrame, keys: Sequence[str], name: str
) -> None:
    """The effects go into the table of that name, but those on parts of the loss into their own."""
    is_part = _is_part(effects) if len(effects) else np.zeros(0, bool)
    findings.tables |= {name: effects[~is_part], BREAKDOWN: effects[is_part]}
    measured = every[every.measure != LOSS]
    columns = ["arm", *keys, "seed", "run", "measure", "value", "items", "chance", "longer_than_context"]
    findings.tables["measures"] = measured[[column for column in columns if column in measured]]
    for (measure, *_), rows in effects[effects.at_chance].groupby(["measure", *keys]) if len(effects) else ():
        row = rows.iloc[0]
        at = "".join(f" for the models of {row[key]}" if key == "block" else f" at {key} {row[key]}" for key in keys)
        findings.notes.append(
            f"On {measure}{at}, the baseline's accuracy of {row.baseline_mean:.3f} is not shown to be above chance, "
            "so differences in it say little."
        )


def _at_the_best_size(every: pd.DataFrame) -> pd.DataFrame:
    """An IsoFLOP curve's arm is its size with the least loss on tuning text."""
    arms = ["block", "arm"]
    losses = every.groupby([*arms, "parameters"], sort=False).tune_bpb.mean().fillna(np.inf)
    best = losses.loc[losses.groupby(arms, sort=False).idxmin()].reset_index()
    return every.merge(best[[*arms, "parameters"]])


def add_evaluation(findings: Findings, results: list[Result], config: Config) -> None:
    """For a study that has no table of effects on every measure. Among tokenizers, BPE is the baseline."""
    if not len(every := measure_rows(results)):
        return
    has_sizes = any(result.labels.role == Role.GRID for result in results)
    chosen = _at_the_best_size(every) if has_sizes else every
    keys = block_keys(results)
    add_measures(
        findings, every, effects_table(chosen, keys, baseline_of(results), results, config), keys, "evaluation"
    )


def baseline_of(results: list[Result]) -> str:
    """In a paper's study: among tokenizers BPE under its own method, or else the first; otherwise the byte model."""
    models = [each.labels for each in results if each.labels.role == Role.MODEL]
    if not models:
        return "bytes"
    first = next((each for each in models if each.builder == "bpe"), models[0])
    return point_name(first.builder, first.method)


def add_blocks(findings: Findings, results: list[Result], config: Config) -> None:
    """For a study whose own tables cover only some of its design's blocks: the effects in all of them."""
    losses, models = loss_rows(results), [each for each in results if each.labels.role == Role.MODEL]
    has_grid = any(each.labels.grid for each in results)
    if has_grid or 0 < len(models) < len(losses):
        losses = losses[losses.role != Role.EQUAL_FLOPS]
        findings.tables["blocks"] = effects_table(losses, block_keys(results), baseline_of(results), results, config)
        findings.shown["blocks"] = "The effect of each arm on the loss, in each block of the design."
