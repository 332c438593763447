"""The paper's findings as tests, fixed before any run. They use raw losses, as the paper does."""

import pandas as pd

from bytelab.stats.claims import Claim, Estimate, decide
from bytelab.stats.effects import BETTER, SAME, WORSE, judge, tested_together

# The arm's form, what the paper expects of its loss, the claim, and the paper's words in short.
CLAIMS = (
    ("ngram_embeddings prior", SAME, "H1: n-gram embeddings change little", "little effect"),
    ("pooling bias", BETTER, "H2: reading more text per FLOP helps", "a gain"),
    ("end_flags prior", BETTER, "H3: end flags help while given", "a large gain"),
    ("end_flags bias", SAME, "H3: end flags leave nothing once removed", "no gain"),
    ("start_flags prior", BETTER, "H4: start flags help while given", "a gain"),
    ("start_flags bias", BETTER, "H4: the gain from start flags lasts after removal", "a lasting gain"),
    ("subword_positions prior", SAME, "H5: subword positions change little while given", "little effect"),
    ("subword_positions bias", SAME, "H5: subword positions change little once removed", "little effect"),
    ("loss_per_subword prior", SAME, "H6: a loss per subword changes little", "little effect"),
    ("predict_subword bias", WORSE, "H7: predicting subwords first is worse", "worse"),
)
PAPER_K = 4


def _largest_gain(losses: pd.DataFrame, arms: dict[str, str]) -> list[Claim]:
    """Against every other arm that is scored as a plain byte model. The estimate is against the best of them."""
    rivals = [arm for form, arm in arms.items() if form.endswith("bias") or form == "loss_per_subword prior"]
    if not (pooling := arms.get("pooling bias")) or len(rivals) < 2:
        return []
    table = tested_together({arm: losses[pooling] - losses[arm] for arm in rivals if arm != pooling})
    closest = table.sort_values("estimate", na_position="first").iloc[-1]
    found = Estimate(closest.estimate, closest.low, closest.high)
    holds, fails = (table.high < 0).all(), (table.significant & (table.estimate > 0)).any()
    return [
        decide(
            "H2: that is the largest gain that outlasts training",
            "the largest",
            found,
            holds,
            fails,
            closest.detectable,
        )
    ]


def paper_claims(runs: pd.DataFrame, losses: pd.DataFrame, effects: pd.DataFrame, margin: float) -> list[Claim]:
    """Each form is represented by the first arm that has it, with the default boundaries and the paper's k."""
    arms: dict[str, str] = {}
    for run in runs.to_dict("records"):
        if run.get("default_source") is True and run["k"] in (1, PAPER_K):
            arms.setdefault(run["form"], run["arm"])
    claims = []
    for form, expected, claim, paper in CLAIMS:
        if form in arms:
            claims.append(judge(claim, paper, effects.loc[arms[form]], expected, margin))
            claims += _largest_gain(losses, arms) if form == "pooling bias" else []
    return claims
