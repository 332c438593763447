"""The paper's findings and our own questions as tests, fixed before any run.

They are decided at the first level, on raw losses, as the paper has them. A user's hypothesis takes paid ones.
"""

from dataclasses import replace

import pandas as pd

from bytelab.stats.claims import HYPOTHESIS, OPEN, Claim, Estimate, not_measured, within
from bytelab.stats.effects import BETTER, NO_GAIN, SAME, WORSE
from bytelab.studies.findings import along, rounded
from bytelab.studies.held_out import judge_arm
from bytelab.studies.simulation.arms import ANCHOR, BASELINE
from bytelab.studies.simulation.effects import EQUAL_FLOPS, OWN_RATE, Comparisons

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


def _on_the_ladder(study: Comparisons, claim: str, paper: str, arm: str, expected: str) -> Claim:
    found = _first_level(claim, paper, study.ladder(arm), expected, study.margin)
    if not found.trend or pd.isna((slope := _slope(study, arm)).low):
        return found
    per_tenfold = f"{slope.estimate:+.2g} ({slope.low:.2g} to {slope.high:.2g}) for ten times the FLOPs"
    return replace(found, trend=f"{found.trend}; {per_tenfold}")


def _slope(study: Comparisons, arm: str) -> Estimate:
    rows = study.trends.set_index(["arm", "measure"]) if len(study.trends) else study.trends
    return (
        Estimate(*rows.loc[(arm, "raw"), ["per_tenfold_flops", "low", "high"]])
        if (arm, "raw") in rows.index
        else Estimate()
    )


def _too_short(study: Comparisons, arm: str) -> str:
    """Only for an arm that is removed partway."""
    baseline, form = study.main[study.main.arm == BASELINE], study.main[study.main.arm == arm].form.iloc[0]
    if (
        str(form).endswith("bias")
        and (read := baseline.bytes.max() / baseline.parameters.max()) < MIN_BYTES_PER_PARAMETER
    ):
        return f"the byte model reads {read:.2g} bytes per parameter, and a bias needs {MIN_BYTES_PER_PARAMETER}"
    return ""


def _shrinks(study: Comparisons) -> Claim:
    claim, paper = "H1: that gain shrinks with size (change for ten times the FLOPs)", "larger at 68M than at 1.7B"
    if not (arm := study.paper_arms.get("ngram_embeddings prior")):
        return not_measured(claim, paper, _no_arm("ngram_embeddings prior"))
    rungs = study.ladder(arm)
    if len(rungs) < 2:
        return not_measured(claim, paper, f"{arm} is trained at one size; see `main_arms` and `levels`")
    is_narrow = rungs.parameters.max() < MIN_SIZE_SPAN * rungs.parameters.min()
    return replace(within(claim, paper, _slope(study, arm), low=0), trend=_by_size(rungs)).unless(
        f"the sizes span less than a factor of {MIN_SIZE_SPAN}" if is_narrow else "",
        "" if rungs.high.iloc[0] < 0 else "the smallest model shows no gain that could shrink",
        *rungs.shortfall,
    )


def _beats(study: Comparisons, claim: str, paper: str, arm: str, other: str) -> Claim:
    effects = study.against(study.main[study.main.arm.isin([arm, other])], other)
    return judge_arm(claim, paper, effects, arm, BETTER, study.margin)


def _ends_beat_starts(study: Comparisons) -> Claim:
    claim, paper = "H3: end flags gain more than start flags while they are given", "ends more"
    forms = ("end_flags prior", "start_flags prior")
    if lacking := [form for form in forms if form not in study.paper_arms]:
        return not_measured(claim, paper, _no_arm(lacking[0]))
    ends, starts = (study.paper_arms[form] for form in forms)
    sources = study.main[study.main.arm.isin([ends, starts])].source.nunique()
    return _beats(study, claim, paper, ends, starts).unless(
        "the two arms take their boundaries from different sources" if sources > 1 else ""
    )


def paper_claims(study: Comparisons) -> list[Claim]:
    premise = "A subword model beats a byte model at equal trunk FLOPs"
    claims = [_on_the_ladder(study, premise, "its premise; it trains none", ANCHOR, BETTER)]
    for form, expected, claim, paper in CLAIMS:
        if arm := study.paper_arms.get(form):
            claims.append(_on_the_ladder(study, claim, paper, arm, expected).unless(_too_short(study, arm)))
        else:
            claims.append(not_measured(claim, paper, _no_arm(form)))
        if form == "ngram_embeddings prior":
            claims.append(_shrinks(study))
        elif form == "end_flags prior":
            claims.append(_ends_beat_starts(study))
    return claims


def open_questions(study: Comparisons) -> list[Claim]:
    """Those that the config's runs bear on."""
    settings, claims = study.settings, []
    if len(study.ladder(EQUAL_FLOPS)):
        claim = "A subword model beats a byte model at equal total FLOPs"
        claims.append(_on_the_ladder(study, claim, OPEN, EQUAL_FLOPS, BETTER))
    claim, counting = "The byte model beats counting n-grams", study.counting
    if len(counting) and len(rows := counting[counting.corpus == settings.corpus]):
        claims.append(_first_level(claim, OPEN, rows, BETTER, study.margin))
    else:
        claims.append(not_measured(claim, OPEN, "the n-grams have not been counted"))
    for arm, placebo in study.placebo_pairs:
        found = _beats(study, f"The arm {arm} is better than its placebo, {placebo}", OPEN, arm, placebo)
        claims.append(found.unless(_too_short(study, arm)))
    for recipe in settings.other_recipes:
        claim = f"The byte model is better under {recipe}"
        claims.append(_first_level(claim, OPEN, study.byte_model_under(recipe), BETTER, study.margin))
    for training in [OWN_RATE, *settings.other_recipes] if len(study.recipes) else ():
        how = "at its own best learning rate" if training == OWN_RATE else f"under {training}"
        for arm, rows in study.recipes[study.recipes.training == training].groupby("arm", sort=False):
            found = _first_level(f"The arm {arm} gives a gain {how}", OPEN, rows, BETTER, study.margin)
            claims.append(found.unless(_too_short(study, arm)))
    return claims


def hypotheses(study: Comparisons) -> list[Claim]:
    words = {BETTER: "better than", WORSE: "worse than", SAME: "the same as"}
    paid = study.effects[(study.effects.measure == "paid") & (study.effects.corpus == study.settings.corpus)]
    return [
        _first_level(
            f"The arm {arm} is {words[expected]} the byte model",
            HYPOTHESIS,
            paid[paid.arm == arm],
            expected,
            study.margin,
        )
        for arm, expected in study.settings.expect.items()
    ]
