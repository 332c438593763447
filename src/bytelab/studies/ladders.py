"""What a design's ladder says: compute multipliers, how well small sizes tell of large ones, and the target."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from bytelab.stats import forecasts
from bytelab.stats.ladders import MIN_RUNGS, Ladder, agreement
from bytelab.stats.rounding import rounded
from bytelab.studies.design.settings import Repeats
from bytelab.studies.findings import Findings, Result
from bytelab.studies.labels import Role
from bytelab.studies.measured import by_point, loss_rows
from bytelab.studies.wording import at_equal, listed, quoted
from bytelab.train.placement import GPU_FLOPS_PER_SECOND

RUNG_FACTOR = 4  # in compute, between the further rungs that are advised
OFF_THE_LADDER = 3  # a target's bytes for each parameter, over or under the top rung's
CAPTIONS = {
    "target": "What each arm would cost in the target's shape, to train on its bytes and to serve a byte of text. "
    "The last column is the top rung's multiplier, if the arm were charged the target's costs.",
    "forecast": "Each arm's loss less the baseline's at the target's compute, with its 95% interval, or a refusal.",
    "multipliers": "The factor by which the baseline's compute must grow to match the arm, with its 95% interval. One "
    "that is extrapolated lies beyond the baseline's own rungs. The effect is against the baseline at the arm's FLOPs.",
    "trends": "The factor by which each multiplier changes with ten times the compute. At 1, the arm's worth holds.",
    "backtest": "The top rung's effect, and what each rule of the forecast makes of it from the rungs below.",
    "orderings": "The share of pairs of arms that each rung orders as the top one does. The last column first charges "
    "each arm what a byte costs it on the top rung.",
}


def ladders(results: list[Result]) -> Iterator[tuple[dict[str, Any], pd.DataFrame]]:
    """The runs of each ladder on the main corpus, with what tells it from the others."""
    runs = loss_rows(results)
    if runs.empty:
        return
    runs = runs.assign(level=runs.get("level", 0))
    runs = runs[runs.role.isin([Role.ARM, Role.MODEL, Role.OTHER_RECIPE]) & (runs.corpus == runs.corpus.iloc[0])]
    grid = next((each.labels.grid for each in results if each.labels.grid), {})
    keys = [key for key in dict.fromkeys(["recipe", *grid, "equal"]) if key in runs and key != "block"]
    runs = runs.assign(flops=runs.flops_reached).astype(dict.fromkeys(keys, object)).fillna(dict.fromkeys(keys, ""))
    yield from by_point(runs, [key for key in keys if runs[key].nunique() > 1])


def ladder_of(runs: pd.DataFrame, baseline: str) -> Ladder | None:
    """None with too few sizes."""
    finished = runs.dropna(subset="bpb")
    is_long = finished[finished.arm == baseline].flops.map("{:.1e}".format).nunique() >= MIN_RUNGS
    return Ladder.of(finished, baseline) if is_long and finished.arm.nunique() > 1 else None


def _worth(runs: pd.DataFrame, ladder: Ladder, baseline: str) -> pd.DataFrame:
    """By rung and arm, the baseline's compute that matches the arm over the arm's bytes, with the baseline at 1."""
    means = runs.groupby(["level", "arm"])[["bpb", "flops", "bytes"]].mean()
    base = means.xs(baseline, level="arm").reindex(means.index, level="level")
    logs = ladder.curve.log_multipliers(np.log(base.flops.to_numpy()), (means.bpb - base.bpb).to_numpy())[0]
    return (np.exp(logs) * base.bytes / means.bytes).unstack()


def _orderings(runs: pd.DataFrame, ladder: Ladder, baseline: str) -> pd.DataFrame:
    rungs = runs[runs.arm == baseline].groupby("level")[["parameters", "flops"]].mean().sort_values("flops")
    losses, top, worth = (
        runs.groupby(["level", "arm"]).bpb.mean().unstack(),
        rungs.index[-1],
        _worth(runs, ladder, baseline),
    )
    spent = runs[runs.level == top].groupby("arm")[["flops", "bytes"]].mean()
    charged = worth / (spent.flops / spent.bytes)
    return rungs.assign(
        agreement=[agreement(losses.loc[level], losses.loc[top]) for level in rungs.index],
        agreement_if_charged=[agreement(charged.loc[level], charged.loc[top]) for level in rungs.index],
    )[:-1]


def _target(results: list[Result], runs: pd.DataFrame, design: Repeats, baseline: str) -> pd.DataFrame:
    prices = {each.id: each.labels.at_target for each in results if each.labels.at_target}
    first = runs[runs.level == 0].drop_duplicates("arm")
    if not (design.target and first.id.isin(prices).all() and runs.bytes.notna().any()):
        return pd.DataFrame()
    table, top = pd.DataFrame(map(prices.get, first.id), first.arm), _top(runs, baseline)
    table["bytes"] = design.target.bytes or table.parameters[baseline] * top.bytes / top.parameters
    table["training_flops"] = table.bytes * table.training_flops_per_byte
    table["gpu_hours"] = table.training_flops / GPU_FLOPS_PER_SECOND / 3600
    return table.assign(cost=table.training_flops / table.training_flops[baseline])


def _top(runs: pd.DataFrame, baseline: str) -> pd.Series:
    rungs = runs[runs.arm == baseline].groupby("level")[["parameters", "flops", "bytes"]].mean()
    return rungs.sort_values("flops", na_position="first").iloc[-1].rename(rungs.flops.fillna(0).idxmax())


def way_there(top_flops: float, flops: float, rungs: int, runs: int) -> tuple[np.ndarray, float]:
    """The compute of the further rungs that would bring a target within reach, and their GPU-hours for so many runs."""
    needed = max(flops / forecasts.MAX_REACH, top_flops * RUNG_FACTOR ** (forecasts.MIN_RUNGS - rungs))
    count = max(1, forecasts.MIN_RUNGS - rungs, round(np.log(needed / top_flops) / np.log(RUNG_FACTOR)))
    further = np.geomspace(top_flops, needed, count + 1)[1:]
    return further, runs * further.sum() / GPU_FLOPS_PER_SECOND / 3600


def _advice(runs: pd.DataFrame, baseline: str, flops: float, width_per_scale: int) -> str:
    """A scale has about 12 · width² parameters in each layer, and a rung's compute grows as their square."""
    top = _top(runs, baseline)
    at_top = runs[runs.level == top.name]
    further, hours = way_there(top.flops, flops, runs.level.nunique(), len(at_top))
    sizes = top.parameters * (further / top.flops) ** 0.5
    scales = np.ceil(2 * (sizes / 12 / width_per_scale**2) ** (1 / 3)) / 2
    return (
        f"further rungs at the scale {listed(f'{each:g}' for each in scales)} would reach it, with up to "
        f"{rounded(sizes[-1])} parameters, for {hours:.2g} GPU-hours or more"
    )


def _forecast(runs: pd.DataFrame, baseline: str, flops: float, width_per_scale: int) -> dict[str, pd.DataFrame]:
    """A rung's compute is the baseline's here, so that an effect at equal bytes stays one."""
    runs = runs.assign(flops=runs.level.map(runs[runs.arm == baseline].groupby("level").flops.mean()))
    tables, arms = {}, runs.arm[runs.arm != baseline].unique()
    if ladder := ladder_of(runs, baseline):
        tables["backtest"] = forecasts.backtest(runs, ladder, baseline)
        along = ladder.multipliers()[["arm", "flops", "effect", "effect_low", "effect_high"]]
        tables["ladder"] = along.assign(is_forecast=False)
    if not flops:
        return tables
    too_few = f"a forecast needs a ladder of {forecasts.MIN_RUNGS} sizes, and this has {runs.level.nunique()}"
    table = pd.DataFrame({"arm": arms, "estimate": np.nan, "low": np.nan, "high": np.nan, "reason": too_few})
    if ladder:
        table = forecasts.forecast(ladder, tables["backtest"], flops)
        given = table.dropna(subset="estimate").drop(columns="reason").set_axis(along.columns.drop("flops"), axis=1)
        tables["ladder"] = pd.concat([tables["ladder"], given.assign(flops=flops, is_forecast=True)])
    if flops > forecasts.MAX_REACH * _top(runs, baseline).flops or runs.level.nunique() < forecasts.MIN_RUNGS:
        table["reason"] += f"; {_advice(runs, baseline, flops, width_per_scale)}"
    return tables | {"forecast": table.assign(flops=flops)}


def _tables(
    results: list[Result], runs: pd.DataFrame, design: Repeats, baseline: str, width_per_scale: int
) -> dict[str, pd.DataFrame]:
    target = _target(results, runs, design, baseline)
    tables = _forecast(runs, baseline, target.training_flops[baseline] if len(target) else 0, width_per_scale)
    if ladder := ladder_of(runs, baseline):
        tables["multipliers"] = ladder.multipliers()
        tables["trends"] = pd.DataFrame({"arm": arm, **vars(ladder.trend(arm))} for arm in ladder.arms)
        tables["orderings"] = _orderings(runs, ladder, baseline)
        if len(target):
            target["multiplier_if_charged"] = (
                _worth(runs, ladder, baseline).loc[_top(runs, baseline).name] / target.cost
            )
    return tables | {"target": target.reset_index()}


def _sentences(tables: dict[str, pd.DataFrame], baseline: str) -> Iterator[str]:
    if not len(table := tables.get("forecast", pd.DataFrame())):
        return
    lead = f"At the target's {table.flops.iloc[0]:.2g} FLOPs".replace("e+", "e")
    for arm, rows in table.dropna(subset="estimate").groupby("arm", sort=False):
        parts = [f"{quoted(row, 'bits per byte')} {at_equal(row)}".strip() for _, row in rows.iterrows()]
        yield f"{lead}, “{arm}” is forecast to differ from “{baseline}” by {listed(parts)}."
    for reason in table.reason[table.estimate.isna()][:1]:
        yield f"The target gets no forecast{' for some arms' * bool(table.estimate.notna().any())}: {reason}."


def add_ladder(findings: Findings, results: list[Result], design: Repeats, baseline: str, width_per_scale: int) -> None:
    if not (design.ladder or design.target):
        return
    found: dict[str, list[pd.DataFrame]] = {}
    for point, runs in ladders(results):
        if runs[runs.arm == baseline].bpb.notna().any():
            for name, table in _tables(results, runs, design, baseline, width_per_scale).items():
                found.setdefault(name, []).append(table.assign(**point))
            if len(target := found["target"][-1]):
                top = _top(runs, baseline)
                ratio = target.bytes.max() / target.parameters.max() / (top.bytes / top.parameters)
                if not 1 / OFF_THE_LADDER <= ratio <= OFF_THE_LADDER:
                    findings.notes.append(
                        f"The target reads {ratio:.2g} times as many bytes for each parameter as the top rung. A "
                        "forecast is for the ladder's own model of that compute. Change `bytes_per_parameter` to match."
                    )
    tables = {name: pd.concat(each, ignore_index=True) for name, each in found.items()}
    if design.ladder and "multipliers" not in tables:
        findings.details.append(f"Compute multipliers and trends need a ladder of {MIN_RUNGS} sizes.")
    findings.notes = list(dict.fromkeys(findings.notes))
    findings.tables |= tables
    findings.shown |= {name: caption for name, caption in CAPTIONS.items() if name in tables}
    findings.answer += _sentences(tables, baseline)
