"""The tables behind the figures, the claims, and what a reader must know about them."""

from dataclasses import replace

import numpy as np
import pandas as pd

from bytelab.config.records import SampleRecord
from bytelab.config.schema import Config
from bytelab.stats.effects import factorial_effects
from bytelab.stats.rounding import counted, decimals, rounded, to_decimals
from bytelab.studies.design.parts import PLACEBOS
from bytelab.studies.findings import Findings, Result, built
from bytelab.studies.held_out import by_seed
from bytelab.studies.labels import Role
from bytelab.studies.planning import point_name
from bytelab.studies.simulation import claims
from bytelab.studies.simulation.arms import ANCHOR, BASELINE
from bytelab.studies.simulation.effects import MEASURES, USUAL, Comparisons
from bytelab.studies.simulation.forms import CHANGES
from bytelab.studies.tables import curves_table, pieces_rows
from bytelab.studies.wording import quoted

PAPER_SCALE = "1.7B parameters, 100k steps (60 bytes per parameter), one run per arm"


def _ranking(effects: pd.DataFrame, main: pd.DataFrame) -> pd.DataFrame:
    raw, paid = (effects[effects.measure == measure].set_index("arm") for measure in MEASURES)
    table = paid[
        ["bpb", "estimate", "low", "high", "p_holm", "gap_share", "leaks", "seeds", "flops", "total_parameters"]
    ].copy()
    table.insert(1, "raw_bpb", raw.bpb)
    baseline = main[main.arm == BASELINE]
    row = {"bpb": baseline.bpb.mean(), "raw_bpb": baseline.bpb.mean(), "leaks": False, "seeds": baseline.bpb.count()}
    row |= {"flops": baseline.flops_reached.mean(), "total_parameters": baseline.total_parameters.max()}
    table = pd.concat([table, pd.DataFrame(row, [BASELINE])]).rename(columns={"estimate": "effect"})
    return table.sort_values("bpb", kind="stable").rename_axis("arm").reset_index()


def _when(form: str) -> str:
    return ", early in training" if form.endswith(" bias") else ""


def _summary(study: Comparisons, effects: pd.DataFrame) -> pd.DataFrame:
    """The subword model, one arm of each form, the placebos, and the user's own. Doses are left to `effects`."""
    arms, changes = study.main.drop_duplicates("arm").set_index("arm"), {ANCHOR: "A subword model instead"}
    real = arms[~arms.source.isin(PLACEBOS)] if "source" in arms else arms
    first_arms = {form: arm for arm, form in real.form.dropna().drop_duplicates().items()}
    for form, arm in (first_arms | study.paper_arms).items():
        if (name := form.partition(" ")[0]) in CHANGES:
            changes[arm] = CHANGES[name] + _when(form)
    for arm, row in arms.drop(real.index).iterrows():
        is_control = row.form in ("start_flags prior", "start_flags bias")
        changes[arm] = f"A control with {row.source} boundaries{_when(row.form)}" if is_control else arm
    for arm, form in arms.form.fillna("").items():
        is_a_variant = form.partition(" ")[0] in CHANGES or "+" in arm
        if arm in study.settings.expect or not is_a_variant:
            changes.setdefault(arm, arm)
    raw, paid = (effects[effects.measure == measure].set_index("arm") for measure in MEASURES)
    table = paid.assign(change=paid.index.map(changes), raw=raw.estimate).dropna(subset="change").reset_index()
    table["shortfall"] = [
        row.shortfall or (study.placebos.objection(study.main, "bpb", row.arm, BASELINE) if row.high < 0 else "")
        for row in table.itertuples()
    ]
    columns = ["arm", "change", "order", "estimate", "low", "high", "raw", "text_low", "text_high", "significant"]
    table["is_placebo"] = table.arm.isin(study.placebos.names)
    return table[[*columns, "p_holm", "shortfall", "is_placebo"]].dropna(subset="estimate")


def _interventions(main: pd.DataFrame) -> pd.DataFrame:
    """The built-in ones that the arms use, for their drawing."""
    names = dict.fromkeys(form.partition(" ")[0] for form in main.form.dropna())
    return pd.DataFrame(
        [(name, CHANGES[name]) for name in names if name in CHANGES], columns=["intervention", "change"]
    )


def _sentence(results: list[Result]) -> pd.DataFrame:
    return pd.DataFrame(
        row
        for labels, record in built(results, Role.SAMPLE, SampleRecord)
        for spec_id, starts in record["starts"].items()
        for row in pieces_rows((labels.names or {})[spec_id], record["sentence"], starts)
    )


def _factorial(results: list[Result], main: pd.DataFrame, factors: list[str]) -> pd.DataFrame:
    losses = by_seed(main, "bpb").astype(float)
    cells = {frozenset(r.labels.factors): r.labels.arm for r in results if r.labels.factors}
    chosen = {cell: losses[arm] for cell, arm in cells.items() if cell <= set(factors)}
    return factorial_effects({frozenset(): losses[BASELINE], **chosen}, factors).rename_axis("term").reset_index()


def _variants(effects: pd.DataFrame, main: pd.DataFrame, column: str) -> pd.DataFrame:
    """Paid effects of the forms that were run with several values of `column`."""
    if column not in main:
        return pd.DataFrame()
    arms = main.drop_duplicates("arm").dropna(subset="form")[["arm", "form", column]]
    varied = arms[arms.groupby("form")[column].transform("nunique") > 1]
    return varied.merge(effects[effects.measure == "paid"], on="arm")


def _counting_notes(counting: pd.DataFrame) -> list[str]:
    return [
        f"On {row.corpus}, the byte model of {rounded(row.parameters)} parameters ({row.bpb:.3f} bits per byte) "
        f"loses to counting {row.counting_order}-grams in {rounded(row.counted_bytes)}B ({row.counting_bpb:.3f}), "
        "so it has learned little but spelling."
        for row in counting.itertuples()
        if row.bpb > row.counting_bpb and not row.low <= 0  # with too few seeds for an interval, the mean decides
    ]


def _placebo_notes(study: Comparisons, effects: pd.DataFrame, where: str = "") -> list[str]:
    """Of the placebos that gain, the one that gains most."""
    gains = effects[effects.arm.isin(study.placebos.names) & (effects.high < 0)]
    return [
        f"The placebo “{row.arm}” tells the model nothing about the text, yet{where} lowers its loss by "
        f"{quoted(row, 'bits per byte', -1)}. So {'that' if where else 'the'} baseline is not sound, and no gain of "
        "that size over it gets a verdict."
        for row in gains.sort_values("estimate").head(1).itertuples()
    ]


def _cautions(study: Comparisons, summary: pd.DataFrame) -> list[str]:
    """Those on the main result come first, since the report opens with the first few."""
    counting = _counting_notes(study.counting)
    notes = _placebo_notes(study, summary) + counting[:1]
    for recipe, effects in study.recipes.groupby("training", sort=False) if len(study.recipes) else ():
        if recipe != USUAL:
            notes += _placebo_notes(study, effects, f" under the recipe “{recipe}”")
    return notes + counting[1:]


def _scale(study: Comparisons) -> str:
    """From the runs, since the config may have moved on while they stayed."""
    baseline = study.main[study.main.arm == BASELINE]
    size, read = baseline.parameters.max(), baseline.bytes.max()
    if pd.isna(size):
        return "no finished byte model"
    return (
        f"{rounded(size)} parameters, {baseline.steps.max():,.0f} steps ({rounded(read / size)} bytes per parameter), "
        f"{counted(len(baseline), 'seed')}, {study.held_out[study.settings.corpus]}"
    )


def analyse(results: list[Result], config: Config) -> Findings:
    point = next(each.labels.grid for each in results if each.labels.role == Role.ARM)  # verdicts rest on the first
    results = [replace(r, labels=replace(r.labels, grid={})) for r in results if r.labels.grid in (point, {})]
    study = Comparisons(results, config)
    settings, main, every = study.settings, study.main, study.effects
    at_home = every[every.corpus == settings.corpus]
    effects = at_home[at_home.level == 0]
    summary = _summary(study, effects)
    findings = Findings(_scale(study), PAPER_SCALE, notes=_cautions(study, summary))
    findings.claims = [*claims.paper_claims(study), *claims.open_questions(study), *claims.hypotheses(study)]

    curves, counting = curves_table(results, main, ["arm", "order", "seed"]), study.counting
    counting = counting[counting.corpus == settings.corpus] if len(counting) else counting
    counting_bpb = counting[counting.level == 0].counting_bpb.max() if len(counting) else np.nan
    findings.tables = {
        "summary": summary,
        "interventions": _interventions(main),
        "ranking": _ranking(effects, main),
        "effects": effects,
        "seeds": main[["arm", "order", "seed", "status", "raw_bpb", "bpb"]].assign(counting_bpb=counting_bpb),
        "counting": counting,
        "recipes": study.recipes,
        "paper_arms": pd.DataFrame(study.paper_arms.items(), columns=["form", "arm"]),
        "loss_by_flops": curves,
        "loss_by_bytes": curves,
        "sentence": _sentence(results),
        "dose": _variants(effects, main, "k"),
        "source": _variants(effects, main, "source"),
    }
    findings.shown["ranking"] = (
        "Arms ranked by paid bits per byte, a true code length. The effect is the paired difference from the byte "
        "model, with its 95% interval; gap share is the part of the byte-to-subword gap that it closes. FLOPs and "
        "parameters are totals, with heads, embeddings and what an intervention adds."
    )
    findings.shown["paper_arms"] = "The arms that have the paper's forms, and on which its claims are tested."
    rows = summary.sort_values("estimate", kind="stable")[["arm", "change"]].merge(effects)
    findings.for_a_paper(
        rows[(rows.measure == "paid") | rows.leaks].sort_values("measure", kind="stable"),
        "change",
        "measure",
        "The change in a byte model's test loss, in bits per byte, with its 95% interval over seeds. A paid loss is a "
        "code length. A raw one, which is the paper's measure, leaves out the bits that its flags give away.",
    )
    if len(settings.factorial) > 1:
        findings.tables["factorial"] = _factorial(results, main, settings.factorial)
    if settings.ladder:
        findings.tables["scale"] = at_home[at_home.arm.isin(at_home.arm[at_home.level > 0])]
    if every.corpus.nunique() > 1:
        findings.tables["languages"] = every[(every.level == 0) & every.arm.isin([ANCHOR, *settings.main_arms])]
    return findings


def evaluation_notes(tables: dict[str, pd.DataFrame], config: Config) -> list[str]:
    """For each main arm: where in a word its loss changes most, and what becomes of its accuracy on minimal pairs."""
    settings, notes = config.studies.simulation, []
    measured = [table for name in ("breakdown", "evaluation") if len(table := tables.get(name, ()))]
    if not measured:
        return []
    effects = pd.concat(measured).dropna(subset="low")
    for arm in settings.main_arms:
        own, parts = effects[(effects.arm == arm) & (effects.block == point_name(settings.corpus))], []
        if len(places := own[own.measure.str.startswith("breakdown.place.")]):
            total = places.estimate.sum()
            row = places.iloc[(np.sign(total) * places.estimate).argmax()]
            parts.append(
                f"the loss changes by {to_decimals(total, decimals(row))} bits per byte, and the largest part is at "
                f"“{row.measure.split('.')[-1]}”, with {quoted(row)}."
            )
        for row in own[own.measure.isin(settings.evaluate.pairs)].itertuples():
            verdict = "rises" if row.estimate > 0 else "falls"
            if not row.significant:
                verdict = "is not shown to change" + ", given how many arms are tested" * (row.low * row.high > 0)
            chance = ", which may be chance" if row.at_chance else ""
            parts.append(
                f"accuracy on {row.measure} {verdict}. It differs by {quoted(row)} "
                f"from the byte model's {row.baseline_mean:.3f}{chance}."
            )
        notes += [f"With the arm {arm}, {' Its '.join(parts)}"] if parts else []
    return notes
