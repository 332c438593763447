"""The paper's findings as tests, fixed before any run."""

import math

import numpy as np
import pandas as pd

from bytelab.stats.claims import Claim, Estimate, decide, within
from bytelab.stats.effects import slope
from bytelab.stats.scaling import Fits, Law

EXPONENT_MARGIN = 0.1  # how near "near" is


def _constant(law: Law | None, name: str) -> Estimate:
    return law[name] if law else Estimate()


def _below_bpe(fits: Fits, language: str, bpe_rate: float) -> Claim:
    """At the largest budget. A minimum outside the runs is an extrapolation, and decides nothing."""
    claim, paper = "That minimum lies below BPE's rate (T* over BPE's)", "3.69 / 4.57"
    optima = [each for each in fits.optima if (each.family, each.language) == ("latent", language)]
    if not optima or not optima[-1].bracketed:
        return Claim(claim, paper)
    best = optima[-1].compression
    return within(claim, paper, Estimate(best.estimate / bpe_rate, best.low / bpe_rate, best.high / bpe_rate), high=1)


def law_claims(fits: Fits, language: str, bpe_rate: float = math.nan) -> list[Claim]:
    laws = {law.family: law for law in fits.laws if law.language == language}
    latent, subword = laws.get("latent"), laws.get("subword")
    inner = within(
        "The loss has an inner minimum in T (least slope towards it)", "yes", _constant(latent, "inner_minimum"), low=0
    )
    delta, has_minimum = _constant(latent, "delta"), inner.low > 0
    difference = Estimate.of_draws(subword.draws["beta"] - latent.draws["beta"]) if latent and subword else Estimate()
    near = (0.5 - EXPONENT_MARGIN, 0.5 + EXPONENT_MARGIN)
    return [
        within(
            "Bytes, not tokens, per parameter stay constant (β is nearer 0.5 than 1)",
            "0.471",
            _constant(latent, "beta"),
            high=0.75,
        ),
        within(
            "Bytes and parameters grow alike with compute (α is near 0.5)", "0.465", _constant(latent, "alpha"), *near
        ),
        inner,
        _below_bpe(fits, language, bpe_rate),
        decide(
            "The best rate falls with compute (δ > 0)",
            "0.035",
            delta,
            has_minimum and delta.low > 0,
            has_minimum and delta.high < 0,
        ),
        within(
            "Subword models agree with latent ones (difference in β)",
            "−0.025",
            difference,
            -EXPONENT_MARGIN,
            EXPONENT_MARGIN,
        ),
    ]


def parity_claims(languages: pd.DataFrame) -> list[Claim]:
    """Slopes in logarithms, over the languages whose minimum is among their runs."""
    claims = []
    for column, name, paper in (("compression", "T*", "3.71 to 8.09"), ("bytes_per_parameter", "ρ*", "62 to 96")):
        found = Estimate()
        if len(languages):
            known = languages[languages.bracketed]
            found = slope(np.log(known.parity.astype(float)), np.log(known[column]))[0]
        claims.append(within(f"{name} grows with parity (slope in logarithms)", paper, found, low=0))
    return claims
