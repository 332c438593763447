"""Paired effects of each arm against the byte model, and the tables behind the figures."""

from dataclasses import asdict
from itertools import pairwise

import numpy as np
import pandas as pd

from bytelab.config.schema import Config, Simulation
from bytelab.stats.effects import BETTER, factorial_effects, judge, paired_effects, ratio_of_means, trend
from bytelab.studies.findings import Findings, Result, built, rounded, runs_table
from bytelab.studies.simulation.arms import ANCHOR, BASELINE
from bytelab.studies.simulation.claims import paper_claims

MEASURES = {"raw": "raw_bpb", "paid": "bpb"}
PAPER_SCALE = "1.7B parameters, 100k steps, one run per arm"


def _by_seed(runs: pd.DataFrame, column: str) -> pd.DataFrame:
    return runs.pivot(index="seed", columns="arm", values=column)[runs.arm.unique()].astype(float)


def _effects(runs: pd.DataFrame, measure: str, margin: float) -> pd.DataFrame:
    """For one corpus and level. The anchors' gap is a test of its own; Holm's family is the other arms."""
    losses = _by_seed(runs, MEASURES[measure])
    anchor = paired_effects(losses[[BASELINE, ANCHOR]], BASELINE, margin)
    others = paired_effects(losses.drop(columns=ANCHOR), BASELINE, margin)
    table = pd.concat([anchor, others]) if len(others) else anchor
    gap = losses[ANCHOR] - losses[BASELINE]
    shares = [ratio_of_means(losses[arm] - losses[BASELINE], gap).columns("gap_share") for arm in table.index]
    facts = runs.groupby("arm").agg(order=("order", "first"), leaks=("leaks", "any"))
    return table.join(pd.DataFrame(shares, table.index)).join(facts).assign(measure=measure, bpb=losses.mean())


def _all_effects(runs: pd.DataFrame, margin: float) -> pd.DataFrame:
    tables = [
        _effects(block, measure, margin).assign(corpus=corpus, level=level, trunk_flops=block.trunk_flops.max())
        for (corpus, level), block in runs.groupby(["corpus", "level"], sort=False)
        for measure in MEASURES
    ]
    return pd.concat(tables).rename_axis("arm").reset_index()


def _ranking(effects: pd.DataFrame, main: pd.DataFrame) -> pd.DataFrame:
    raw, paid = (effects[effects.measure == measure].set_index("arm") for measure in MEASURES)
    table = paid[["bpb", "estimate", "low", "high", "p_holm", "gap_share", "leaks", "seeds"]].copy()
    table.insert(1, "raw_bpb", raw.bpb)
    baseline = main[main.arm == BASELINE].bpb
    row = {"bpb": baseline.mean(), "raw_bpb": baseline.mean(), "leaks": False, "seeds": baseline.count()}
    table = pd.concat([table, pd.DataFrame(row, [BASELINE])]).rename(columns={"estimate": "effect"})
    return table.sort_values("bpb", kind="stable").rename_axis("arm").reset_index()


def _curves(results: list[Result], main: pd.DataFrame) -> pd.DataFrame:
    records = {result.id: result.record for result in results if result.record}
    return pd.DataFrame(
        {"arm": run.arm, "order": run.order, "seed": run.seed, **{k: v for k, v in point.items() if k != "seconds"}}
        for run in main.itertuples()
        for point in records.get(run.id, {}).get("curve", [])
    )


def _sentence(results: list[Result]) -> pd.DataFrame:
    """A row per piece, placed in characters. A character that is cut counts in fractions."""
    rows = []
    for labels, record in built(results, "sample"):
        sentence = record["sentence"]
        character_starts = np.cumsum([0, *(len(character.encode()) for character in sentence)])
        for spec_id, starts in record["starts"].items():
            places = np.interp([*starts, character_starts[-1]], character_starts, np.arange(len(character_starts)))
            name = labels["names"][spec_id]
            rows += [
                {"segmentation": name, "start": a, "end": b, "sentence": f"“{sentence}”"} for a, b in pairwise(places)
            ]
    return pd.DataFrame(rows)


def _factorial(results: list[Result], main: pd.DataFrame, factors: list[str]) -> pd.DataFrame:
    losses = _by_seed(main, "bpb")
    cells = {frozenset(r.labels["factors"]): r.labels["arm"] for r in results if "factors" in r.labels}
    chosen = {cell: losses[arm] for cell, arm in cells.items() if cell <= set(factors)}
    return factorial_effects({frozenset(): losses[BASELINE], **chosen}, factors).rename_axis("term").reset_index()


def _variants(effects: pd.DataFrame, main: pd.DataFrame, column: str) -> pd.DataFrame:
    """Paid effects of the forms that were run with several values of `column`."""
    if column not in main:
        return pd.DataFrame()
    arms = main.drop_duplicates("arm").dropna(subset="form")[["arm", "form", column]]
    varied = arms[arms.groupby("form")[column].transform("nunique") > 1]
    return varied.merge(effects[effects.measure == "paid"], on="arm")


def _trends(runs: pd.DataFrame) -> pd.DataFrame:
    rows = []
    compute = np.log10(runs.groupby("level").trunk_flops.max())
    for measure, column in MEASURES.items():
        losses = runs.pivot(index="seed", columns=["arm", "level"], values=column).astype(float)
        for arm in runs[runs.level > 0].arm.unique():
            if arm != BASELINE:
                slope = trend((losses[arm] - losses[BASELINE]).rename(columns=compute))
                rows.append({"arm": arm, "measure": measure, **asdict(slope)})
    return pd.DataFrame(rows).rename(columns={"estimate": "per_tenfold_flops"})


def _sweep(runs: pd.DataFrame, arms: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    sweep = runs[runs.role == "sweep"][["level", "arm", "learning_rate", "seed", "status", "tune_bpb"]]
    sweep = sweep.dropna(subset="learning_rate")
    used = arms.groupby(["level", "arm"]).learning_rate.first().rename("chosen_rate")
    sweep = sweep.join(used, on=["level", "arm"])
    notes = [
        f"The best learning rate for {arm} at level {level} is at the edge of the sweep. Widen `sweep.rates`."
        for (level, arm), rows in sweep.groupby(["level", "arm"])
        if rows.chosen_rate.iloc[0] in (rows.learning_rate.min(), rows.learning_rate.max())
    ]
    return sweep, notes


def analyse(results: list[Result], config: Config) -> Findings:
    settings: Simulation | None = config.studies.simulation
    assert settings
    runs = runs_table(results)
    arms = runs[runs.role == "arm"].copy()
    arms["order"] = pd.factorize(arms.arm)[0]
    arms["leaks"] = arms.leaks.eq(True)
    home = arms[arms.corpus == settings.corpus]
    main = home[home.level == 0]
    every = _all_effects(arms, config.margin)
    at_home = every[every.corpus == settings.corpus]
    effects = at_home[at_home.level == 0]

    baseline = main[main.arm == BASELINE]
    scale = (
        f"{rounded(baseline.parameters.max())} parameters, {settings.steps:,} steps "
        f"({rounded(baseline.bytes.max())}B of text), {len(settings.seeds)} seeds"
    )
    findings = Findings(scale, PAPER_SCALE)
    raw = effects[effects.measure == "raw"].set_index("arm")
    findings.claims = [
        judge(
            "A subword model beats a byte model at equal trunk FLOPs", "a gap", raw.loc[ANCHOR], BETTER, config.margin
        ),
        *paper_claims(main, _by_seed(main, "raw_bpb"), raw, config.margin),
    ]
    curves = _curves(results, main)
    findings.tables = {
        "ranking": _ranking(effects, main),
        "effects": effects,
        "seeds": main[["arm", "order", "seed", "status", "raw_bpb", "bpb"]],
        "loss_by_flops": curves,
        "loss_by_bytes": curves,
        "sentence": _sentence(results),
        "dose": _variants(effects, main, "k"),
        "source": _variants(effects, main, "source"),
    }
    findings.shown["ranking"] = (
        "Arms ranked by paid bits per byte, a true code length. The effect is the paired difference from the byte "
        "model, with its 95% interval; gap share is the part of the byte-to-subword gap that it closes."
    )
    if len(settings.factorial) > 1:
        findings.tables["factorial"] = _factorial(results, main, settings.factorial)
    if settings.levels:
        findings.tables["scale"] = at_home[at_home.arm.isin([ANCHOR, *settings.main_arms])]
        findings.tables["trends"] = _trends(home)
        findings.shown["trends"] = "How each effect changes, in bits per byte, with ten times the compute."
    if every.corpus.nunique() > 1:
        findings.tables["languages"] = every[(every.level == 0) & every.arm.isin([ANCHOR, *settings.main_arms])]
    if settings.sweep:
        findings.tables["sweep"], findings.notes = _sweep(runs, home)
    return findings
