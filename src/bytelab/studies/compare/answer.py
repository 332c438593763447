"""The comparison's findings in words."""

import pandas as pd

from bytelab.plot.measures import columns_between
from bytelab.stats.rounding import rounded
from bytelab.studies.evaluating import LOSS
from bytelab.studies.findings import Findings
from bytelab.studies.labels import PLACEBO
from bytelab.studies.wording import at_equal, effect_sentence, is_shown, listed, obstacle, quoted

MAX_SENTENCES = 4


def places(effects: pd.DataFrame, arms: pd.DataFrame) -> pd.Series:
    """Each effect's point of the grid and its block, in words. A rung goes by its size."""
    keys = [key for key in columns_between(arms, "arm", "bpb") if key != "equal"]
    words = {key: key + " " + effects[key].astype(str) for key in keys}
    if "block" in keys and len(sizes := arms.groupby("block").parameters.max().map(rounded)) > 1 and sizes.is_unique:
        words["block"] = effects.block.map(sizes) + " parameters"
    return pd.Series([", ".join(own[index] for own in words.values()) for index in effects.index], effects.index)


def _sentence(arm: str, rows: pd.DataFrame) -> str:
    """`rows` are its effect on one measure at equal FLOPs and at equal bytes, or at the one that the config sets."""
    baseline, measure, effects = f"“{rows.baseline.iloc[0]}”", rows.measure.iloc[0], [row for _, row in rows.iterrows()]
    what, unit = ("loss", "bits per byte") if measure == LOSS else (f"value of “{measure}”", "")
    if len(effects) == 1:
        return effect_sentence(arm, baseline, effects[0], what, unit)
    ways = {(row.estimate < 0) if is_shown(row) else None for row in effects}
    factor = -1 if ways == {True} else 1
    numbers = listed(f"{quoted(row, unit, factor)} {at_equal(row)}" for row in effects)
    if len(ways) == 1 and None not in ways:
        return f"{arm} has a {'lower' if factor < 0 else 'higher'} {what} than {baseline}, by {numbers}."
    reasons = {obstacle(row) for row in effects}
    if ways == {None} and len(reasons) == 1:
        if reason := reasons.pop():
            return f"{arm} differs in {what} from {baseline} by {numbers}. This is no verdict: {reason}."
        return f"{arm} is not shown to differ from {baseline}: the difference in {what} is {numbers}."
    doubts = "; ".join(f"{at_equal(row)}, {obstacle(row) or 'it may be zero'}" for row in effects if not is_shown(row))
    end = "So the answer depends on which is held equal" if len(ways) > 1 else "This is no verdict"
    if len(ways) > 1 and any(rows.estimate.between(row.low, row.high).all() for row in effects):
        end = "The two agree, but only one is shown"  # and the other is merely less precise
    return f"{arm} differs in {what} from {baseline} by {numbers}. {end}{doubts and ': '}{doubts}."


def answer(findings: Findings) -> list[str]:
    """What is shown comes first, whether or not it was expected: the loss, the top rung, and the largest effect."""
    rows, arms = findings.tables["effects"], findings.tables["arms"]
    if not len(rows := rows[rows.estimate.notna() & (rows.arm != PLACEBO)]):
        return []
    sizes = arms.groupby("block").parameters.max() if "block" in arms else None
    ranked = []
    for (arm, place, measure), own in rows.groupby(["arm", places(rows, arms), "measure"], sort=False):
        shown = own[[is_shown(row) and not row.at_chance for row in own.itertuples()]]
        if len(shown) or measure == LOSS:
            size = 0 if sizes is None else sizes[own.block.iloc[0]]
            rank = not len(shown), measure != LOSS, -size, -(shown if len(shown) else own).estimate.abs().max()
            ranked.append((rank, _sentence(f"{f'At {place}, the' if place else 'The'} arm “{arm}”", own)))
    sentences = [sentence for _, sentence in sorted(ranked)]
    return sentences[:MAX_SENTENCES] + ["The table of effects has the other comparisons."] * (
        len(ranked) > MAX_SENTENCES
    )
