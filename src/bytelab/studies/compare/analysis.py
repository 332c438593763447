"""The comparison's tables, and what a reader must know about them."""

from dataclasses import replace

import pandas as pd

from bytelab.config.records import MeasureRecord
from bytelab.config.schema import Config
from bytelab.stats.effects import mean_effect
from bytelab.stats.rounding import counted
from bytelab.studies.compare.answer import places
from bytelab.studies.compare.claims import gated, hypotheses
from bytelab.studies.compare.languages import languages_table
from bytelab.studies.compare.payback import add_payback, add_published
from bytelab.studies.compare.settings import Settings
from bytelab.studies.evaluating import LOSS, PIECES
from bytelab.studies.findings import Findings, Result, built, runs_table, span
from bytelab.studies.held_out import SAME_RUN, HeldOut
from bytelab.studies.labels import BEFORE, COMPARED, PLACEBO, Role
from bytelab.studies.measured import add_measures, block_keys, by_point, effects_table, loss_rows, measure_rows
from bytelab.studies.planning import point_name
from bytelab.studies.tables import curves_table, pieces_rows
from bytelab.studies.wording import quoted

EQUAL_WITHIN = 0.01
PAPER_ROWS = 20
_SHARED = {"flops": "flops", "bytes": "bytes", "steps": "steps_taken"}


def arm_runs(results: list[Result]) -> pd.DataFrame:
    runs = runs_table(results)
    return runs[runs.role.isin(COMPARED)]


def measured(results: list[Result]) -> pd.DataFrame:
    """A row per run and measure, the loss first."""
    return pd.concat([loss_rows(results), measure_rows(results)], ignore_index=True)


def runs_with_measures(results: list[Result]) -> pd.DataFrame:
    """The arms' rows of runs.csv, with a column for each measure."""
    runs, every = arm_runs(results).copy(), measured(results)
    for measure, rows in every[every.measure != LOSS].groupby("measure", sort=False):
        runs[measure] = runs.id.map(dict(zip(rows.run, rows.value, strict=True)))
    return runs


def _arms(results: list[Result], settings: Settings) -> pd.DataFrame:
    pieces = {
        point_name(labels.arm, **labels.grid | {"equal": None}): record["values"].get("")
        for labels, record in built(results, Role.MEASURE, MeasureRecord)
        if labels.measure == PIECES
    }
    rows = []
    for point, at_point in by_point(arm_runs(results), list(settings.grid)):
        for arm, runs in at_point.groupby("arm", sort=False):
            steps = runs.get("steps_reached", runs.steps)
            costs = {"flops": runs.flops_reached.mean(), "bytes": runs.bytes.mean(), "steps_taken": steps.mean()}
            facts = {
                "head_share": 1 - ((runs.trunk_flops + runs.local_flops) / runs.flops_reached).mean(),
                "parameters": runs.parameters.max(),
                "total_parameters": runs.total_parameters.max(),
                "trained_at_rate": runs.get("learning_rate_reached", runs.learning_rate).max(),
                "rate_source": runs.rate_source.iloc[0] if "rate_source" in runs else None,
                "bytes_per_piece": pieces.get(point_name(arm, **point | {"equal": None})),
                "learned_from": runs.learned_from.iloc[0] if "learned_from" in runs else None,
            }
            rows.append({"arm": arm, **point, **mean_effect(runs.bpb).columns("bpb"), **costs, **facts})
    return pd.DataFrame(rows)


def _unequal(arms: pd.DataFrame, settings: Settings) -> list[str]:
    notes = []
    for point, rows in by_point(arms, list(settings.grid)):
        equal = point.get("equal") or settings.equal or "flops"
        spent = rows.set_index("arm")[_SHARED[equal]]
        for arm, ratio in (spent / spent[settings.baseline_arm]).items():
            if abs(ratio - 1) > EQUAL_WITHIN:
                notes.append(f"{point_name(arm, **point)} has {ratio:.3g} times the baseline's {equal}.")
    return notes


def _what_was_set(settings: Settings) -> list[str]:
    """What the config chose in place of a fair default."""
    equal = (
        f"The config holds {settings.equal} equal, so that is the question. The answer may be another at equal {{}}."
    )
    steps = f"The config sets the budget: {settings.steps or 0:,} steps of the baseline, {settings.baseline_arm}."
    return [equal.format("bytes" if settings.equal == "flops" else "FLOPs")] * bool(settings.equal) + [steps] * bool(
        settings.steps
    )


def _named(runs: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """With those keys of the grid in each arm's name."""
    names = [point_name(run["arm"], **{key: run[key] for key in keys}) for run in runs.to_dict("records")]
    return runs.assign(arm=names)


def _with_block_in_grid(results: list[Result], settings: Settings) -> tuple[list[Result], Settings]:
    """Arms are compared within a block, as within a point of the grid. So what tells blocks apart joins its keys."""
    has_repeats = settings.ladder or settings.other_corpora or settings.other_recipes or settings.own_rates
    keys = [key for key in block_keys(results) if key != "block" or has_repeats]
    grids = (each.labels.grid | {key: getattr(each.labels, key) for key in keys} for each in results)
    results = [replace(r, labels=replace(r.labels, grid=grid)) for r, grid in zip(results, grids, strict=True)]
    return results, settings.model_copy(update={"grid": settings.grid | {key: [] for key in keys}})


def _notes(effects: pd.DataFrame, settings: Settings) -> list[str]:
    if "same_run" not in effects:
        return []
    losses = effects[effects.measure == LOSS]
    same = _named(losses[losses.same_run], list(settings.grid)).arm
    return [f"{arm} has the baseline's settings, so {SAME_RUN}, and no comparison." for arm in same] + [
        f"A constant input tells the baseline nothing about the text, yet lowers its loss by "
        f"{quoted(row, 'bits per byte', -1)}. So the baseline is not sound, and no gain of that size gets a verdict."
        for row in losses[(losses.arm == PLACEBO) & (losses.high < 0)].itertuples()
    ][:1]


def _for_a_paper(findings: Findings, effects: pd.DataFrame, arms: pd.DataFrame, settings: Settings) -> None:
    if not len(rows := effects[effects.measure == LOSS]):
        return
    names = rows.arm + places(rows, arms).map(lambda place: place and f", {place}")
    equal = "equal " + rows.get("equal", pd.Series(settings.equal or "flops", rows.index)).str.replace("flops", "FLOPs")
    shown = names.unique()[:PAPER_ROWS]
    cut = f" These are the first {len(shown)} of {names.nunique()} comparisons." * (len(shown) < names.nunique())
    caption = f"Each arm's test loss less that of {settings.baseline_arm}, in bits per byte, with its 95% interval."
    findings.for_a_paper(rows.assign(arm=names, equal=equal)[names.isin(shown)], "arm", "equal", caption + cut)


def analyse(results: list[Result], settings: Settings, config: Config) -> Findings:
    every_result, before = results, [each for each in results if each.labels.arm == BEFORE]
    results = [each for each in results if each.labels.arm != BEFORE]
    has_grid, (results, settings) = bool(settings.grid), _with_block_in_grid(results, settings)
    runs, arms, every = arm_runs(results), _arms(results, settings), measured(results)
    effects = gated(effects_table(every, list(settings.grid), settings.baseline_arm, results, config), runs, settings)
    held_out = HeldOut.of(results, settings.corpus, config.training.eval_bytes)
    equal = (settings.equal or "flops and equal bytes").replace("flops", "FLOPs")
    scale = f"{span(runs.parameters)} parameters, equal {equal}, {counted(len(settings.seeds), 'seed')}, {held_out}"
    findings = Findings(scale, "", claims=hypotheses(effects, runs, settings, config.margin))
    findings.notes, findings.details = _unequal(arms, settings) + _notes(effects, settings), _what_was_set(settings)
    first = runs[runs.block == runs.block.iloc[0]] if "block" in settings.grid and not has_grid else runs
    varied = [key for key in settings.grid if first[key].nunique() > 1]
    findings.tables = {
        "arms": arms,
        "languages": languages_table(results, config),
        "grid": arms[["arm", *settings.grid, "bpb", "bpb_low", "bpb_high"]] if has_grid else pd.DataFrame(),
        "loss_by_flops": curves_table(results, _named(first, varied), ["arm", "seed"]),
        "pieces": pd.DataFrame(
            row
            for labels, record in built(results, Role.MEASURE, MeasureRecord)
            if "sentence" in record and labels.run in set(first.id)
            for row in pieces_rows(
                point_name(labels.arm, **{key: labels.grid[key] for key in varied if key != "equal"}),
                record["sentence"],
                record["starts"],
            )
        ),
    }
    add_measures(findings, every, effects, list(settings.grid), "effects")
    if "seeds_needed" in effects:
        columns = ["arm", *settings.grid, "measure", "estimate", "low", "high", "seeds_needed", "seeds_needed_for"]
        findings.tables["seeds_needed"] = effects.dropna(subset="seeds_needed")[columns]
    findings.shown = {
        "arms": "Each arm's test loss with its 95% interval over seeds, and what it spent. The head's share is that of "
        "the FLOPs outside the blocks, with any that an intervention adds.",
        "languages": "Each arm on each corpus, with 95% intervals: bytes per token over documents, the loss over "
        "seeds, and over sentences the premium, which is a language's tokens over the first one's on a parallel text "
        "that no vocabulary learned from. The premiums' Gini coefficient is 0 if all languages cost the same.",
        "seeds_needed": "The effects that are neither shown nor ruled out, and how many new seeds would show one of "
        "that size 80% of the time. The advice allows for how little these seeds say about the noise.",
    }
    _for_a_paper(findings, effects, arms, settings)
    add_payback(findings, results, before, runs, every, settings)
    add_published(findings, every_result)
    return findings
