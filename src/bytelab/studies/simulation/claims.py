"""The paper's findings and our own questions as tests, fixed before any run.

They are decided at the first level, on raw losses, as the paper has them. A user's hypothesis takes paid ones.
"""

from dataclasses import replace

import pandas as pd

from bytelab.stats.claims import (
    CONTRADICTED,
    HYPOTHESIS,
    NOT_MEASURED,
    OPEN,
    SUPPORTED,
    Claim,
    Estimate,
    not_measured,
    within,
)
from bytelab.stats.effects import BETTER, NO_GAIN, SAME, WORSE
from bytelab.stats.ladders import MIN_RUNGS
from bytelab.stats.rounding import rounded, with_interval
from bytelab.studies.findings import along
from bytelab.studies.held_out import judge_arm, size_and_length
from bytelab.studies.planning import point_name
from bytelab.studies.simulation.arms import ANCHOR, BASELINE
from bytelab.studies.simulation.effects import EQUAL_FLOPS, MEASURES, OWN_RATE, PAID, USUAL, Comparisons

# The form of arm, what is expected of its loss, the claim, and the paper's words in short.
CLAIMS = (
    ("ngram_embeddings prior", BETTER, "H1: n-gram embeddings give a gain", "a small gain"),
    ("pooling bias", BETTER, "H2: reading more text per FLOP gives a gain", "a gain"),
    ("end_flags prior", BETTER, "H3: end flags give a gain while they are given", "a large gain"),
    ("end_flags bias", NO_GAIN, "H3: end flags leave no lasting gain once removed", "no lasting gain"),
    ("start_flags prior", BETTER, "H4: start flags give a gain while they are given", "a gain"),
    ("start_flags bias", BETTER, "H4: start flags leave a gain once removed", "a lasting gain"),
    ("subword_positions prior", BETTER, "H5: subword positions give a gain while they are given", "a gain"),
    ("subword_positions bias", NO_GAIN, "H5: subword positions leave no lasting gain once removed", "no strong bias"),
    ("loss_per_subword prior", SAME, "H6: a loss per subword changes very little", "very little gain"),
    ("predict_subword bias", WORSE, "H7: predicting subwords first is worse", "worse"),
)
# Half of the paper's 60. A model needs text in which to recover from a bias, and with less its effect can change sign.
MIN_BYTES_PER_PARAMETER = 30
MIN_SIZE_SPAN = 3


def _no_arm(form: str) -> str:
    return f"no finished arm has the paper's form of the {form.replace('_', ' ')}"


def _by_size(rows: pd.DataFrame) -> str:
    """A verdict gives only the first level's shortfall, so those of the other levels are told here."""
    rows = rows.sort_values(["parameters", "trunk_flops"])
    trend = along(dict(zip(rows.parameters.map(rounded), rows.estimate, strict=True)), "parameters")
    larger = rows[rows.level > 0].dropna(subset="estimate")
    caveats = [f"at {rounded(row.parameters)}, {row.shortfall}" for _, row in larger.iterrows() if row.shortfall]
    return "; ".join([trend, *caveats]) if trend else ""


def _first_level(claim: str, paper: str, rows: pd.DataFrame, expected: str, margin: float) -> Claim:
    """`rows` are one arm's effects at each level."""
    first = rows[rows.level == 0].set_index("arm")
    return replace(judge_arm(claim, paper, first, rows.arm.iloc[0], expected, margin), trend=_by_size(rows))


def _with_paid(found: Claim, effects: pd.DataFrame, arm: str) -> Claim:
    """A raw loss of an arm that reads ahead is no code length, so its claim says so, and has the paid one."""
    if arm not in effects.index or not effects.leaks[arm] or found.verdict == NOT_MEASURED:
        return found
    paid = Estimate(*effects.loc[arm, PAID])
    cost = "its flags are not paid for" if pd.isna(paid.estimate) else f"paid for, it is {with_interval(paid)}"
    caveat = f"this repeats the paper's measure, a raw loss, which is no code length: {cost}"
    reason = "; ".join(filter(None, [found.reason, caveat]))
    return replace(found, reason=reason, paid=paid.estimate, paid_low=paid.low, paid_high=paid.high)


def _judged(
    study: Comparisons, claim: str, paper: str, arm: str, expected: str, training: str = USUAL, measure: str = "raw"
) -> Claim:
    """An arm that gives the model boundaries is judged against its placebo, and any other against the byte model."""
    runs, control, shortfalls = study.first_level(training), BASELINE, [_too_short(study, arm)]
    if paper == HYPOTHESIS:  # it names the byte model, and is about the arm as the user made it
        shortfalls = []
    elif arm in study.placebos.controls:
        if (placebo := study.placebos.controls[arm]) in set(runs.arm):
            claim, control = f"{claim} (bits per byte, against the placebo)", str(placebo)
        else:
            shortfalls.append("no placebo lasts as long as it does, so this is its difference from the byte model")
    effects = study.decisive(training, control, measure)
    found = judge_arm(claim, paper, effects, arm, expected, study.margin)
    rests_on_a_gain = found.estimate < 0 and found.verdict == (SUPPORTED if expected == BETTER else CONTRADICTED)
    if rests_on_a_gain and not any(shortfalls):
        shortfalls.append(study.placebos.objection(runs, MEASURES[measure], arm, control))
    found = found.unless(*shortfalls)
    return _with_paid(found, effects, arm) if measure == "raw" else found


def _with_trend(study: Comparisons, found: Claim, rows: pd.DataFrame, slope: Estimate | None = None) -> Claim:
    """`rows` are the arm's effects at each level. Only the first level has placebos."""
    if not (trend := _by_size(rows)):
        return found
    if slope and pd.notna(slope.low):
        trend += f"; ten times the FLOPs change its compute multiplier by a factor of {with_interval(slope)}"
    return replace(found, trend=trend + "; all against the byte model" * (rows.arm.iloc[0] in study.placebos.controls))


def _on_the_ladder(study: Comparisons, claim: str, paper: str, arm: str, expected: str) -> Claim:
    return _with_trend(study, _judged(study, claim, paper, arm, expected), study.ladder(arm), study.trend(arm))


def _better_model(study: Comparisons, claim: str, paper: str, arm: str) -> Claim:
    """It names the first rung, and must hold at the others too."""
    found = _on_the_ladder(
        study, (claim + size_and_length(study.main[study.main.arm == BASELINE])).rstrip(","), paper, arm, BETTER
    )
    others = study.ladder(arm).query("level > 0 and not high < 0")
    doubts = (f"at {rounded(row.parameters)} parameters it is not shown" for row in others.itertuples())
    return found.unless(*doubts) if found.verdict == SUPPORTED else found


def _too_short(study: Comparisons, arm: str) -> str:
    """Only for an arm that is removed partway."""
    baseline, forms = study.main[study.main.arm == BASELINE], study.main[study.main.arm == arm].form
    is_bias = any(str(form).endswith("bias") for form in forms)
    if is_bias and (read := baseline.bytes.max() / baseline.parameters.max()) < MIN_BYTES_PER_PARAMETER:
        return f"the byte model reads {read:.2g} bytes per parameter, and a bias needs {MIN_BYTES_PER_PARAMETER}"
    return ""


def _shrinks(study: Comparisons) -> Claim:
    claim, paper = (
        "H1: that gain shrinks with size (factor on its compute multiplier, for ten times the FLOPs)",
        "larger at 68M than at 1.7B",
    )
    if not (arm := study.paper_arms.get("ngram_embeddings prior")):
        return not_measured(claim, paper, _no_arm("ngram_embeddings prior"))
    rungs = study.ladder(arm)
    if len(rungs) < MIN_RUNGS:
        return not_measured(claim, paper, f"a trend needs {arm} at {MIN_RUNGS} sizes; see `main_arms` and `ladder`")
    is_narrow = rungs.parameters.max() < MIN_SIZE_SPAN * rungs.parameters.min()
    return replace(within(claim, paper, study.trend(arm), high=1), trend=_by_size(rungs)).unless(
        f"the sizes span less than a factor of {MIN_SIZE_SPAN}" if is_narrow else "",
        "the smallest model shows no gain that could shrink"
        if not rungs.high.iloc[0] < 0
        else study.placebos.objection(study.main, "raw_bpb", arm, BASELINE),
        *rungs.shortfall,
    )


def _ends_beat_starts(study: Comparisons) -> Claim:
    claim, paper = "H3: end flags gain more than start flags while they are given", "ends more"
    forms = ("end_flags prior", "start_flags prior")
    if lacking := [form for form in forms if form not in study.paper_arms]:
        return not_measured(claim, paper, _no_arm(lacking[0]))
    ends, starts = (study.paper_arms[form] for form in forms)
    both = study.main[study.main.arm.isin([ends, starts])]
    effects = study.against(both, starts)
    found = judge_arm(claim, paper, effects, ends, BETTER, study.margin).unless(
        "the two arms take their boundaries from different sources" if both.source.nunique() > 1 else ""
    )
    return _with_paid(found, effects, ends)


def paper_claims(study: Comparisons) -> list[Claim]:
    premise = "A subword model beats a byte model at equal trunk FLOPs,"
    claims = [_better_model(study, premise, "its premise; it trains none", ANCHOR).keyed("premise")]
    for form, expected, claim, paper in CLAIMS:
        arm = study.paper_arms.get(form)
        found = _on_the_ladder(study, claim, paper, arm, expected) if arm else not_measured(claim, paper, _no_arm(form))
        claims.append(found.keyed(form.replace(" ", "-")))
        if form == "ngram_embeddings prior":
            claims.append(_shrinks(study).keyed("ngrams-shrink"))
        elif form == "end_flags prior":
            claims.append(_ends_beat_starts(study).keyed("ends-beat-starts"))
    return claims


def open_questions(study: Comparisons) -> list[Claim]:
    """Those that the config's runs bear on."""
    settings, claims = study.settings, []
    if len(study.ladder(EQUAL_FLOPS)):
        claim = "A subword model beats a byte model at equal total FLOPs,"
        claims.append(_better_model(study, claim, OPEN, EQUAL_FLOPS).keyed("equal-flops"))
    claim, counting = "The byte model beats counting n-grams", study.counting
    if len(counting) and len(rows := counting[counting.corpus == settings.corpus]):
        claims.append(_first_level(claim, OPEN, rows, BETTER, study.margin).keyed("beats-counting"))
    else:
        claims.append(not_measured(claim, OPEN, "the n-grams have not been counted").keyed("beats-counting"))
    for placebo in study.placebos.names:
        claim = f"The placebo “{placebo}” gives no gain, as on a sound baseline"
        found = judge_arm(claim, OPEN, study.decisive(USUAL, BASELINE, "raw"), placebo, NO_GAIN, study.margin)
        claims.append(found.keyed(f"{placebo}@no-gain"))
    for recipe in settings.other_recipes:
        claim = f"The byte model is better under {recipe}"
        found = _first_level(claim, OPEN, study.byte_model_under(recipe), BETTER, study.margin)
        claims.append(found.keyed(point_name(BASELINE, recipe)))
    for training in [OWN_RATE, *settings.other_recipes] if len(study.recipes) else ():
        how = "at its own best learning rate" if training == OWN_RATE else f"under {training}"
        for arm, rows in study.recipes[study.recipes.training == training].groupby("arm", sort=False):
            if arm not in study.placebos.names:
                found = _judged(study, f"The arm {arm} gives a gain {how}", OPEN, arm, BETTER, training)
                claims.append(_with_trend(study, found, rows).keyed(point_name(arm, training)))
    return claims


def hypotheses(study: Comparisons) -> list[Claim]:
    words = {BETTER: "better than", WORSE: "worse than", SAME: "the same as"}
    paid = study.effects[(study.effects.measure == "paid") & (study.effects.corpus == study.settings.corpus)]
    claims = []
    for arm, expected in study.settings.expect.items():
        claim = f"The arm {arm} is {words[expected]} the byte model"
        found = _judged(study, claim, HYPOTHESIS, arm, expected, measure="paid")
        claims.append(replace(found, key=f"{arm}@{expected}", trend=_by_size(paid[paid.arm == arm])))
    return claims
