"""The paper's findings as tests, and what a design needs in order to decide them. All are fixed before any run."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from bytelab.stats.claims import INCONCLUSIVE, OPEN, SUPPORTED, Claim, Estimate, not_measured, within
from bytelab.stats.effects import slope
from bytelab.stats.rounding import with_interval
from bytelab.stats.scaling import GROUP_TOLERANCE, Fits, Law
from bytelab.studies.findings import along
from bytelab.studies.wording import budget_label

EXPONENT_MARGIN = 0.1  # how near "near" is
MIN_BUDGETS, MIN_SPAN, MIN_RATES = 3, 10, 3
MIN_REPEATS = 5  # runs that repeat another with a new seed, so that the noise is not the fit's residue alone
MIN_LANGUAGES = 4
_NEAR_HALF = (0.5 - EXPONENT_MARGIN, 0.5 + EXPONENT_MARGIN)


@dataclass(frozen=True)
class Evidence:
    """Each method named for a need says how the runs fall short of it, or returns nothing."""

    fits: Fits
    language: str
    against_plain: pd.DataFrame  # by budget, the best latent loss less the best plain byte model's
    mean_lead: Estimate  # the same over all budgets
    shortfalls: list[str]  # that hold for every claim

    def law(self, family: str) -> Law | None:
        return next((law for law in self.fits.laws if (law.family, law.language) == (family, self.language)), None)

    def constant(self, name: str) -> Estimate:
        return law[name] if (law := self.law("latent")) else Estimate()

    def _curves(self, family: str, language: str | None = None) -> pd.DataFrame:
        """Those that enter the laws."""
        if (curves := self.fits.curves).empty:
            return pd.DataFrame(columns=["flops", "compression", "repeats"])
        return curves[(curves.family == family) & (curves.language == (language or self.language)) & curves.used]

    def needs_budgets(self, family: str = "latent") -> str:
        budgets = self._curves(family).flops
        span = budgets.max() / budgets.min() if len(budgets) else 1
        if budgets.nunique() >= MIN_BUDGETS and span * (1 + GROUP_TOLERANCE) >= MIN_SPAN:
            return ""
        found = f"{family} optima are at {budgets.nunique()} that span {span:.3g}-fold"
        return f"an exponent needs {MIN_BUDGETS} budgets that span tenfold, and the {found}"

    def needs_rates(self, family: str = "latent") -> str:
        rates = self._curves(family).compression.nunique()
        return f"it needs {family} optima at {MIN_RATES} rates, and has {rates}" if rates < MIN_RATES else ""

    def needs_repeats(self, family: str = "latent", language: str | None = None) -> str:
        if (repeats := self._curves(family, language).repeats.sum()) >= MIN_REPEATS:
            return ""
        return (
            f"measuring the noise takes {MIN_REPEATS} {family} runs repeated with another seed, and there are {repeats}"
        )

    def needs_useful_patches(self) -> str:
        if self.against_plain.empty:
            return "no plain byte model shows that the latent model gains from its patches"
        if not self.mean_lead.high < 0:
            return "the latent model is not shown to beat a plain byte model, so its best rate means little"
        return ""

    def of_exponent(self, family: str = "latent") -> list[str]:
        return [self.needs_budgets(family), self.needs_repeats(family), *self.shortfalls]

    def of_best_rate(self) -> list[str]:
        return [self.needs_rates(), self.needs_repeats(), self.needs_useful_patches(), *self.shortfalls]


def _by_budget(values: dict[float, float]) -> str:
    return along({budget_label(flops): value for flops, value in values.items()}, "FLOPs")


def _below_bpe(design: Evidence, bpe_rate: float) -> Claim:
    """At the largest budget. A minimum outside the runs is an extrapolation, and decides nothing."""
    claim, paper = "That minimum lies below BPE's rate (T* over BPE's)", "3.69 / 4.57"
    optima = [each for each in design.fits.optima if (each.family, each.language) == ("latent", design.language)]
    if not optima or math.isnan(bpe_rate):
        return not_measured(claim, paper, "it needs latent models and BPE models")
    best = optima[-1].compression
    found = within(claim, paper, Estimate(best.estimate / bpe_rate, best.low / bpe_rate, best.high / bpe_rate), high=1)
    trend = _by_budget({each.flops: each.compression.estimate / bpe_rate for each in optima if each.bracketed})
    too_flat = "the runs do not bound the minimum on both sides" if math.isnan(best.low + best.high) else ""
    return replace(found, trend=trend).unless(optima[-1].missing or too_flat, *design.of_best_rate())


def _beats_plain(design: Evidence) -> Claim:
    claim, table = "The best latent model beats a plain byte model, on average over the budgets", design.against_plain
    if table.empty:
        return not_measured(claim, OPEN, "it needs a bracketed optimum of each at one budget, and `plain_bytes`")
    trend, found = (
        _by_budget(dict(zip(table.flops, table.estimate, strict=True))),
        within(claim, OPEN, design.mean_lead, high=0),
    )
    is_mixed = (table.low > 0).any() and (table.high < 0).any()
    return replace(found, trend=trend).unless(
        "it must hold at two budgets, and both have a bracketed optimum at one" if len(table) < 2 else "",
        "which is better depends on the budget" if is_mixed else "",
        design.needs_repeats(),
        *design.shortfalls,
    )


def _by_both_fits(
    claim: str, paper: str, estimate_of: Callable[[str], Estimate], exponent: str, low: float, high: float
) -> Claim:
    """Law I ties N* to B* by giving all FLOPs to the trunk. B* alone does not assume that, and must agree."""
    joint, alone = (within(claim, paper, estimate_of(name), low, high) for name in (exponent, f"{exponent}_bytes"))
    if joint.verdict in (alone.verdict, INCONCLUSIVE):
        return joint
    other = with_interval(Estimate(alone.estimate, alone.low, alone.high))
    return joint.unless(f"the law assumes that the trunk takes all FLOPs, and from B* alone the estimate is {other}")


def _subwords_agree(design: Evidence) -> Claim:
    claim, paper = "Subword models agree with latent ones (difference in β)", "−0.025"
    latent, subword = design.law("latent"), design.law("subword")

    def difference(name: str) -> Estimate:
        return Estimate.of_draws(subword.draws[name] - latent.draws[name]) if latent and subword else Estimate()

    return _by_both_fits(claim, paper, difference, "beta", -EXPONENT_MARGIN, EXPONENT_MARGIN).unless(
        design.needs_rates(), design.needs_rates("subword"), *design.of_exponent(), *design.of_exponent("subword")
    )


def law_claims(design: Evidence, bpe_rate: float = math.nan) -> list[Claim]:
    of_beta = [design.needs_rates(), *design.of_exponent()]
    claim = "Bytes per parameter are constant across rates (β is within 0.1 of 0.5)"
    constant = _by_both_fits(claim, "0.471", design.constant, "beta", *_NEAR_HALF)
    claim = "Bytes per parameter are steadier than tokens per parameter (β is nearer 0.5 than 1)"
    nearer = _by_both_fits(claim, "0.471", design.constant, "beta", -math.inf, 0.75)
    claim = "Bytes and parameters grow alike with compute (α is within 0.1 of 0.5)"
    alike = _by_both_fits(claim, "0.465", design.constant, "alpha", *_NEAR_HALF)
    inner = within(
        "The loss has an inner minimum in T (least slope towards it)", "yes", design.constant("inner_minimum"), low=0
    )
    falls = within("The best rate falls with compute (δ > 0)", "0.035", design.constant("delta"), low=0)
    no_minimum = "" if inner.verdict == SUPPORTED else "the loss has no clear minimum in T"
    return [
        constant.unless(*of_beta).keyed("beta-is-half"),
        nearer.unless(*of_beta).keyed("beta-is-nearer-half"),
        alike.unless(*design.of_exponent()).keyed("alpha-is-half"),
        _beats_plain(design).keyed("beats-plain"),
        inner.unless(*design.of_best_rate()).keyed("inner-minimum"),
        _below_bpe(design, bpe_rate).keyed("below-bpe"),
        falls.unless(design.needs_budgets(), no_minimum, *design.of_best_rate()).keyed("rate-falls"),
        _subwords_agree(design).keyed("subwords-agree"),
    ]


def _slope_on_parity(languages: pd.DataFrame, column: str) -> Estimate:
    """A few points may fall on a line by luck, so its interval is no narrower than their own intervals imply."""
    x = np.log(languages.parity.astype(float))
    found = slope(x, np.log(languages[column]))[0]
    if math.isnan(found.estimate):
        return found
    half_widths = np.log(languages[f"{column}_high"] / languages[f"{column}_low"]) / 2
    weights = (x - x.mean()) / ((x - x.mean()) ** 2).sum()
    half_width = max(found.high - found.estimate, float(np.linalg.norm(weights * half_widths)))
    return Estimate(found.estimate, found.estimate - half_width, found.estimate + half_width)


def parity_claims(design: Evidence, languages: pd.DataFrame | None) -> list[Claim]:
    """Slopes in logarithms, over the languages whose minimum is among their runs and has an interval."""
    claims = []
    for column, name, paper in (("compression", "T*", "3.71 to 8.09"), ("bytes_per_parameter", "ρ*", "62 to 96")):
        claim = f"{name} grows with parity (slope in logarithms)"
        if languages is None:
            claims.append(not_measured(claim, paper, "no other language was trained"))
            continue
        known = languages[languages.bracketed].dropna(subset=["parity", f"{column}_low", f"{column}_high"])
        found = _slope_on_parity(known, column)
        too_few = f"it needs a bounded optimum in {MIN_LANGUAGES} languages, and has {len(known)}"
        claims.append(
            within(claim, paper, found, low=0).unless(
                too_few if len(known) < MIN_LANGUAGES else "",
                *(design.needs_repeats("latent", language) for language in known.language),
                design.needs_useful_patches() if column == "compression" else "",
                *design.shortfalls,
            )
        )
    return list(map(Claim.keyed, claims, ["compression-by-parity", "bytes-by-parity"]))
