"""The test text behind a study's numbers, and paired comparisons of models on it."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self, cast

import numpy as np
import pandas as pd

from bytelab.config.records import CorpusRecord, PassageBits
from bytelab.stats.claims import Claim, Estimate, not_measured
from bytelab.stats.effects import judge, mean_effect, mean_over_sources, paired_effects
from bytelab.stats.rounding import rounded, with_interval
from bytelab.studies.enough_text import too_little
from bytelab.studies.findings import Result, built
from bytelab.studies.labels import Role
from bytelab.studies.leakage import MAX_LEAKED_SHARE
from bytelab.studies.planning import MIN_STEPS

SAME_RUN = "it is the same run as the baseline"
_NUMBERS = ["estimate", "low", "high", "p", "standard_error", "text_low", "text_high", "detectable"]
_LOST = (("missing", "did not finish"), ("diverged", "diverged"))


@dataclass(frozen=True)
class HeldOut:
    size_bytes: int
    origins: np.ndarray | None  # the source document of each passage that is scored, if that was recorded
    passages: dict[str, PassageBits]  # by id, each model's bits for those passages
    leaked_share: float = 0.0

    @classmethod
    def of(cls, results: list[Result], corpus: str, eval_bytes: int | None = None) -> Self:
        """Models score the first `eval_bytes` of the test split, and tokenizers all of it."""
        own = built(results, Role.TEST_TEXT, CorpusRecord) + built(results, Role.CORPUS, CorpusRecord)
        texts = [record for labels, record in own if labels.corpus == corpus]
        passages = {
            result.id: cast(PassageBits, result.record.get("documents"))
            for result in results
            if result.record and "documents" in result.record and result.labels.corpus == corpus
        }
        size, count = texts[0]["splits"]["test"]["bytes"] if texts else 0, None
        leaked = texts[0].get("leaked_share", 0) if texts else 0
        if eval_bytes and passages:  # a doubled corpus fits fewer passages
            sizes = max((each["bytes"] for each in passages.values()), key=len)
            size, count = sum(sizes), len(sizes)
        origins = texts[0].get("origins") if texts else None
        return cls(size, np.array(origins[:count]) if origins else None, passages, leaked)

    @property
    def documents(self) -> int:
        return 0 if self.origins is None else len(np.unique(self.origins))

    def __str__(self) -> str:
        return f"tested on {rounded(self.size_bytes)}B" + (
            f" of {self.documents:,} documents" if self.documents else ""
        )

    @property
    def shortfall(self) -> str:
        """Why this text can decide no claim, or nothing."""
        if self.leaked_share > MAX_LEAKED_SHARE:
            return f"{self.leaked_share:.0%} of the test text is also in the training text"
        return too_little(self.size_bytes, None if self.origins is None else self.documents)

    def difference(self, pairs: Iterable[tuple[str, str]], paid: bool) -> Estimate:
        """The mean over pairs of models of the first's loss less the second's, with an interval over documents."""

        def bits(model: str) -> np.ndarray:
            return np.add(self.passages[model]["raw_bits"], self.passages[model].get("flag_bits", 0) if paid else 0)

        if self.origins is None or not (pairs := list(pairs)):
            return Estimate()
        differences = np.mean([bits(first) - bits(second) for first, second in pairs], 0)
        return mean_over_sources(differences, np.array(self.passages[pairs[0][0]]["bytes"]), self.origins)


def by_seed(runs: pd.DataFrame, column: str) -> pd.DataFrame:
    return runs.pivot(index="seed", columns="arm", values=column)[runs.arm.unique()]


def compare(
    runs: pd.DataFrame,
    baseline: str,
    column: str,
    held_out: HeldOut | None,
    margin: float,
    families: Sequence[Sequence[str]] = (),
) -> pd.DataFrame:
    """A row for each other arm of `runs`: its paired effect on the loss in `column`, and any `shortfall` of the design.

    Holm's correction holds within each of `families`, and among the arms that are in none.
    `held_out` is None for a measure that is not taken on test text.
    """
    losses, ids, states = by_seed(runs, column).astype(float), by_seed(runs, "id"), by_seed(runs, "status")
    arms = [arm for arm in losses if arm != baseline]
    groups = [[arm for arm in arms if arm in family] for family in families]
    groups.append([arm for arm in arms if not any(arm in family for family in families)])
    tables = [paired_effects(losses[[baseline, *group]], baseline, margin) for group in groups]
    table = pd.concat([each for each in tables if len(each)] or tables[:1]).loc[arms]
    added, steps, untuned = [], runs.groupby("arm").steps.min(), set(runs.arm[runs.is_untuned.eq(True)])
    for arm in arms:
        are_paired = ~np.isnan(losses[arm].to_numpy() + losses[baseline].to_numpy())
        pairs = zip(ids[arm].to_numpy()[are_paired], ids[baseline].to_numpy()[are_paired], strict=True)
        over_text = held_out.difference(pairs, paid=column == "bpb") if held_out else Estimate()
        # The runs that are left would be chosen by their outcome.
        counts = Counter(state for state in [*states[arm], *states[baseline]] if isinstance(state, str))
        lost = [f"{counts[state]} of its {counts.total()} runs {how}" for state, how in _LOST if state in counts]
        if untuned & {arm, baseline}:
            lost.append("a sweep that sets its learning rate did not finish")
        lost.append(held_out.shortfall if held_out else "")
        if steps[arm] < min(MIN_STEPS, steps[baseline]):
            lost.append(f"it trains for only {steps[arm]:.0f} steps")
        is_same = set(ids[arm]) == set(ids[baseline])
        added.append((losses[arm].mean(), over_text.low, over_text.high, "; ".join(filter(None, lost)), is_same))
    table = table.join(pd.DataFrame(added, arms, ["bpb", "text_low", "text_high", "shortfall", "same_run"]))
    # A run differs from itself by exactly nothing, and that is no evidence.
    is_same = table.same_run.to_numpy(bool)
    table.loc[is_same, _NUMBERS] = np.nan
    table.loc[is_same, ["equivalent", "shortfall"]] = [False, SAME_RUN]
    return table


def judge_arm(claim: str, paper: str, effects: pd.DataFrame, arm: str, expected: str, margin: float) -> Claim:
    """`effects` comes from `compare`."""
    if arm not in effects.index:
        return not_measured(claim, paper, f"there is no arm {arm}")
    return judge(claim, paper, effects.loc[arm], expected, margin).unless(effects.shortfall[arm])


def placebo_objection(
    runs: pd.DataFrame, column: str, arm: str, control: str, baseline: str, names: Sequence[str]
) -> str:
    """Why a gain of the arm over its control would get no verdict, or nothing. `runs` are of one block.

    The arm must also beat each placebo in `names`, and the baseline, if that one does better than the control.
    """
    if arm in names:
        return ""
    placebos = runs[runs.arm.isin(names)]
    if placebos.empty:
        return "no placebo was trained beside it"
    if len(lost := placebos.arm[placebos.status != "done"]):
        return f"a run of the placebo “{lost.iloc[0]}” is missing or diverged"
    losses = by_seed(runs, column).astype(float)
    for rival in [baseline, *placebos.arm.unique()]:
        lead = mean_effect(losses[arm] - losses[rival])
        if (losses[rival] - losses[control]).mean() < 0 and not lead.high < 0:
            who = "the plain byte model" if rival == baseline else f"the placebo “{rival}”"
            return f"{who} may do as well or better, since the difference from it is {with_interval(lead)}"
    return ""


def size_and_length(baseline: pd.DataFrame) -> str:
    """Of a block, from its baseline's runs. A claim that one model is better names them."""
    if baseline.parameters.isna().all():
        return ""
    return f" at {rounded(baseline.parameters.max())} parameters and {baseline.flops_reached.max():.2g} FLOPs".replace(
        "e+", "e"
    )
