"""Estimates with intervals, and the rules that turn them into verdicts."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

ALPHA = 0.05
POWER = 0.8
SUPPORTED, CONTRADICTED, INCONCLUSIVE, NOT_MEASURED = "supported", "contradicted", "inconclusive", "not measured"
PAPER, OPEN, HYPOTHESIS = "paper", "open question", "hypothesis"  # the kinds of claim; a hypothesis is a user's
_DETECTABLE_HALF_WIDTHS = (1.960 + 0.842) / 1.960  # at that level and power, for a normal estimate


@dataclass(frozen=True)
class Estimate:
    """With a 95% interval. NaN is unknown, and decides nothing."""

    estimate: float = math.nan
    low: float = math.nan
    high: float = math.nan

    @classmethod
    def exact(cls, value: float) -> Self:
        return cls(value, value, value)

    @classmethod
    def of_draws(cls, draws: np.ndarray, alpha: float = ALPHA) -> Self:
        """The estimate, then its bootstrap replicates. A replicate without a value counts against both ends."""
        replicates = draws[1:]
        if not np.isfinite(draws[0]):
            return cls()
        if not np.isfinite(replicates).any():
            return cls(float(draws[0]))
        low = np.quantile(np.where(np.isnan(replicates), -np.inf, replicates), alpha / 2, method="lower")
        high = np.quantile(np.where(np.isnan(replicates), np.inf, replicates), 1 - alpha / 2, method="higher")
        return cls(float(draws[0]), *(float(end) if np.isfinite(end) else math.nan for end in (low, high)))

    def columns(self, name: str) -> dict[str, float]:
        return {name: self.estimate, f"{name}_low": self.low, f"{name}_high": self.high}


@dataclass(frozen=True)
class Claim:
    claim: str
    paper: str  # what it says; or OPEN or HYPOTHESIS, if no paper makes this claim
    estimate: float = math.nan
    low: float = math.nan
    high: float = math.nan
    verdict: str = NOT_MEASURED
    detectable: float = math.nan  # for an inconclusive one: the least effect that these runs would likely show
    kind: str = PAPER
    reason: str = ""  # for a verdict that the interval alone does not explain
    trend: str = ""  # the same measure along a ladder of sizes
    paid: float = math.nan  # where the estimate is of a raw loss: the same difference as a code length
    paid_low: float = math.nan
    paid_high: float = math.nan
    key: str = ""  # names it within its study, however it is worded

    def keyed(self, key: str) -> Self:
        return replace(self, key=key)

    def unless(self, *shortfalls: str) -> Self:
        """A design that misses a condition decides nothing. An empty shortfall is a condition that is met."""
        if not (reason := "; ".join(dict.fromkeys(filter(None, shortfalls)))):
            return self
        if self.verdict == NOT_MEASURED:
            return replace(self, reason=self.reason or reason)
        earlier = [self.reason] if self.verdict == INCONCLUSIVE and self.reason else []
        return replace(self, verdict=INCONCLUSIVE, reason="; ".join([*earlier, reason]))


def _kind(paper: str) -> str:
    return paper if paper in (OPEN, HYPOTHESIS) else PAPER


def not_measured(claim: str, paper: str, reason: str) -> Claim:
    return Claim(claim, paper, kind=_kind(paper), reason=reason)


def decide(claim: str, paper: str, found: Estimate, holds: bool, fails: bool, detectable: float | None = None) -> Claim:
    if math.isnan(found.estimate):
        return not_measured(claim, paper, "")
    verdict = CONTRADICTED if fails else SUPPORTED if holds else INCONCLUSIVE
    if detectable is None:
        detectable = _DETECTABLE_HALF_WIDTHS * (found.high - found.low) / 2
    shown = detectable if verdict == INCONCLUSIVE else math.nan
    return Claim(claim, paper, found.estimate, found.low, found.high, verdict, shown, _kind(paper))


def in_all(claims: Mapping[str, Claim], what: str) -> Claim:
    """One claim that was tested under several conditions, by their wording. A verdict needs the same from each.

    Its estimate is the first one's. `what` names what the conditions differ in.
    """
    first, *others = claims.values()
    if not others:
        return first
    numbers = [f"{name} it is {_numbers(each)}" for name, each in claims.items()]
    reasons = [f"{name}, {each.reason}" for name, each in claims.items() if each.reason]
    if len({each.reason for each in claims.values()}) == 1:
        reasons = [first.reason] if first.reason else []
    verdicts = {each.verdict for each in claims.values()}
    if len(verdicts) == 1:
        return replace(first, reason="; ".join(numbers[1:] * (first.verdict != NOT_MEASURED) + reasons))
    lead = f"the answer depends on {what}" if NOT_MEASURED not in verdicts else "a part of it is not measured"
    return replace(first, verdict=INCONCLUSIVE, reason="; ".join([f"{lead}: {', and '.join(numbers)}", *reasons]))


def _numbers(claim: Claim) -> str:
    if math.isnan(claim.estimate):
        return NOT_MEASURED
    interval = "" if math.isnan(claim.low) else f" ({claim.low:+.3f} to {claim.high:+.3f})"
    return f"{claim.estimate:+.3f}{interval}".replace("-", "−")


def within(claim: str, paper: str, found: Estimate, low: float = -math.inf, high: float = math.inf) -> Claim:
    """Supported if the whole interval lies between the bounds, and contradicted if none of it does."""
    holds = (found.low > low or low == -math.inf) and (found.high < high or high == math.inf)
    return decide(claim, paper, found, holds, found.high <= low or found.low >= high)
