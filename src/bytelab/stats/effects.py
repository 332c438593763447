"""Paired effects over seeds. Each arm has its own variance, since arms differ tenfold in noise."""

import math
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cache
from itertools import combinations

import numpy as np
import pandas as pd
import scipy  # its parts load when they are used, which spares a step that only draws

from bytelab.stats.claims import ALPHA, POWER, Claim, Estimate, decide

MIN_SEEDS = 3
MIN_GROUPS = 4  # for a jackknife
BETTER, SAME, WORSE, NO_GAIN = "better", "same", "worse", "no gain"  # what a claim expects of a loss


@dataclass(frozen=True)
class Effect(Estimate):
    seeds: int = 0
    p: float = math.nan
    standard_error: float = math.nan


def mean_effect(differences: Sequence[float] | pd.Series) -> Effect:
    """Student's t on per-seed differences. With too few seeds there is a mean, but no interval."""
    every = np.asarray(differences, float)
    values = every[~np.isnan(every)]
    mean = float(values.mean()) if len(values) else math.nan
    if len(values) < MIN_SEEDS:
        return Effect(mean, seeds=len(values))
    if np.ptp(values) == 0:
        return Effect(mean, mean, mean, len(values), float(mean == 0), 0.0)
    error, freedom = float(values.std(ddof=1)) / math.sqrt(len(values)), len(values) - 1
    half_width = error * float(scipy.special.stdtrit(freedom, 1 - ALPHA / 2))
    p = 2 * float(scipy.special.stdtr(freedom, -abs(mean) / error))
    return Effect(mean, mean - half_width, mean + half_width, len(values), p, error)


@cache
def _detectable_standard_errors(seeds: int, tests: int) -> float:
    """The noncentrality at which a t test at Holm's strictest level reaches the power."""
    critical = scipy.stats.t.isf(ALPHA / tests / 2, seeds - 1)
    return scipy.optimize.brentq(
        lambda shift: scipy.stats.nct.sf(critical, seeds - 1, shift) - POWER, 0, 3 * critical + 3
    )


def holm(p: pd.Series) -> pd.Series:
    """An unknown p counts as a test, and stays unknown. statsmodels collects all garbage in each call of its own."""
    ordered = p.astype(float).sort_values(kind="stable")
    return (ordered * np.arange(len(p), 0, -1)).cummax().clip(upper=1).reindex(p.index)


def tested_together(differences: Mapping[str, pd.Series], margin: float = 0.0) -> pd.DataFrame:
    """A row per effect, with Holm's correction over all of them.

    `equivalent` is two one-sided tests at 2.5% each, which is the 95% interval lying inside the margin.
    """
    table = pd.DataFrame(
        [asdict(mean_effect(values)) for values in differences.values()],
        index=list(differences),
        columns=list(asdict(Effect())),
    ).astype({"p": float})
    table["p_holm"] = holm(table.p)
    table["significant"] = table.p_holm < ALPHA
    table["equivalent"] = (table.low > -margin) & (table.high < margin)
    table["detectable"] = [
        error * _detectable_standard_errors(seeds, len(table)) if seeds >= MIN_SEEDS else math.nan
        for error, seeds in zip(table.standard_error, table.seeds, strict=True)
    ]
    return table


def paired_effects(losses: pd.DataFrame, baseline: str, margin: float = 0.0) -> pd.DataFrame:
    """`losses` has a row per seed and a column per arm."""
    return tested_together({arm: losses[arm] - losses[baseline] for arm in losses if arm != baseline}, margin)


def _outcome(low: float, high: float, expected: str, margin: float) -> tuple[bool, bool]:
    """Whether an interval bears the expectation out, and whether it rules it out."""
    if expected == SAME:
        return -margin < low and high < margin, low >= margin or high <= -margin
    if expected == NO_GAIN:
        return low > -margin, high <= -margin
    if expected == WORSE:
        low, high = -high, -low
    return high < 0, high >= 0 and low > -margin


def judge(claim: str, paper: str, effect: pd.Series, expected: str, margin: float) -> Claim:
    """`effect` is a row of `tested_together`. To assert that an effect exists takes Holm's correction too.

    If the row has an interval over source documents, `text_low` to `text_high`, that must give the same verdict.
    """
    holds, fails = _outcome(effect.low, effect.high, expected, margin)
    found = decide(claim, paper, Estimate(effect.estimate, effect.low, effect.high), holds, fails, effect.detectable)
    if effect.seeds < MIN_SEEDS:
        return found.unless(f"an interval needs {MIN_SEEDS} paired seeds, and {effect.seeds:.0f} finished")
    if not (holds or fails):
        return found
    is_directed = expected in (BETTER, WORSE)
    if holds == is_directed and not effect.significant:
        return replace(found, detectable=effect.detectable).unless(f"after Holm's correction p is {effect.p_holm:.2g}")
    low, high = effect.get("text_low", math.nan), effect.get("text_high", math.nan)
    if not math.isnan(low) and _outcome(low, high, expected, margin) != (holds, fails):
        return found.unless(f"over source documents the interval is {low:.2g} to {high:.2g}")
    if fails and is_directed and effect.low <= 0 <= effect.high:
        return replace(found, reason=f"an effect as large as the margin, {margin:g}, is ruled out")
    return found


def mean_over_sources(bits: np.ndarray, sizes: np.ndarray, origins: np.ndarray) -> Estimate:
    """Bits per byte of some passages, with a jackknife interval over the documents that they were cut from."""
    sources = np.unique(origins, return_inverse=True)[1]
    own_bits, own_sizes = np.bincount(sources, bits), np.bincount(sources, sizes)
    if len(own_sizes) < MIN_GROUPS:
        return Estimate(bits.sum() / sizes.sum())
    return _jackknifed(bits.sum() / sizes.sum(), (bits.sum() - own_bits) / (sizes.sum() - own_sizes))


def _jackknifed(estimate: float, without_each: np.ndarray) -> Estimate:
    count = len(without_each)
    half_width = scipy.stats.t.isf(ALPHA / 2, count - 1) * math.sqrt((count - 1) * without_each.var())
    return Estimate(float(estimate), float(estimate - half_width), float(estimate + half_width))


def ratio_of_means(numerators: pd.Series, denominators: pd.Series) -> Estimate:
    """Fieller's interval for paired samples. Unknown unless the denominator is clearly not zero."""
    pairs = pd.concat([numerators, denominators], axis=1).dropna().to_numpy()
    if len(pairs) < MIN_SEEDS:
        return Estimate()
    top, bottom = pairs.mean(0)
    spread = np.cov(pairs.T) / len(pairs) * scipy.stats.t.isf(ALPHA / 2, len(pairs) - 1) ** 2
    a, b, c = bottom**2 - spread[1, 1], top * bottom - spread[0, 1], top**2 - spread[0, 0]
    if a <= 0:
        return Estimate()
    root = math.sqrt(max(0.0, b * b - a * c))
    return Estimate(top / bottom, (b - root) / a, (b + root) / a)


def factorial_effects(cells: Mapping[frozenset[str], pd.Series], factors: Sequence[str]) -> pd.DataFrame:
    """Main effects and interactions of a full two-level factorial, from per-seed contrasts.

    A main effect is the mean change from switching a factor on; an interaction, the change in that change.
    """
    contrasts = {}
    for count in range(1, len(factors) + 1):
        for term in combinations(factors, count):
            signed = [losses * (-1) ** len(set(term) - cell) for cell, losses in cells.items()]
            contrasts[" × ".join(term)] = sum(signed) / 2 ** (len(factors) - count)
    return tested_together(contrasts)


def slope(x: pd.Series, y: pd.Series) -> tuple[Estimate, float]:
    """Of a least-squares line, and its R²."""
    import statsmodels.api as sm  # it takes a second, which most studies need not wait

    known = x.notna() & y.notna()
    if known.sum() < 3 or x[known].nunique() < 2:
        return Estimate(), math.nan
    with warnings.catch_warnings(action="ignore"):  # an exact fit divides by zero
        fit = sm.OLS(y[known].to_numpy(float), sm.add_constant(x[known].to_numpy(float))).fit()
        return Estimate(float(fit.params[1]), *map(float, fit.conf_int(ALPHA)[1])), float(fit.rsquared)


def slope_over_groups(x: pd.Series, y: pd.Series, groups: pd.Series) -> tuple[Estimate, float]:
    """The same line, for points that are independent only between groups. The interval leaves out each in turn."""
    found, r_squared = slope(x, y)
    without_each = np.array([slope(x[groups != name], y[groups != name])[0].estimate for name in groups.unique()])
    if len(without_each) < MIN_GROUPS:
        return Estimate(found.estimate), r_squared
    return _jackknifed(found.estimate, without_each), r_squared
