import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.stats.multitest import multipletests

from bytelab.stats.claims import SUPPORTED, Claim, Estimate, in_all, within
from bytelab.stats.effects import (
    BETTER,
    NO_GAIN,
    SAME,
    WORSE,
    factorial_effects,
    holm,
    judge,
    mean_effect,
    mean_over_sources,
    paired_effects,
    ratio_of_means,
)

NOISE = {"base": 0.002, "a": 0.003, "b": 0.01, "c": 0.03, "d": 0.1}


@pytest.fixture(autouse=True)
def no_collections(monkeypatch):
    monkeypatch.setattr("gc.collect", lambda: 0)  # statsmodels' Holm collects garbage on every call


def simulated(rng, truth, seeds=3):
    shared = rng.normal(2.5, 0.05, seeds)
    return pd.DataFrame({arm: shared + truth.get(arm, 0) + rng.normal(0, noise, seeds) for arm, noise in NOISE.items()})


@pytest.mark.parametrize("seeds", [3, 5])
def test_intervals_cover_a_known_truth_for_every_arm_despite_unequal_noise(seeds):
    rng, truth = np.random.default_rng(seeds), pd.Series({"a": -0.1, "b": 0.0, "c": 0.02, "d": -0.5})
    tables = [paired_effects(simulated(rng, truth, seeds), "base") for _ in range(1000)]
    coverage = pd.DataFrame([(table.low <= truth) & (truth <= table.high) for table in tables]).mean()
    assert coverage.between(0.93, 0.97).all(), coverage


def test_pure_noise_is_called_an_effect_in_at_most_one_study_in_twenty():
    rng, studies = np.random.default_rng(0), 2000
    false = sum(paired_effects(simulated(rng, {}), "base").significant.any() for _ in range(studies))
    assert stats.binomtest(false, studies, 0.05, alternative="greater").pvalue > 0.05
    assert false > 0.02 * studies


def test_the_detectable_effect_is_found_four_times_in_five():
    sample = pd.Series([-1.0, 0.0, 1.0])
    size = paired_effects(pd.DataFrame({"base": 0.0, "a": sample}), "base").detectable["a"]
    drawn = np.random.default_rng(0).normal(size, sample.std(), (20_000, 3))
    assert (stats.ttest_1samp(drawn, 0, axis=1).pvalue < 0.05).mean() == pytest.approx(0.8, abs=0.01)


@pytest.mark.parametrize(
    ("differences", "verdicts"),
    [
        ([-0.2, -0.21, -0.19], "supported contradicted contradicted contradicted"),
        ([-0.004, -0.005, -0.0045], "supported supported contradicted supported"),
        ([0.001, -0.001, 0.0], "contradicted supported contradicted supported"),
        ([0.0, 0.0, 0.0], "contradicted supported contradicted supported"),
        ([0.3, -0.3, 0.0], "inconclusive inconclusive inconclusive inconclusive"),
        ([0.010, 0.012, 0.011], "contradicted inconclusive supported supported"),
        ([0.2, 0.21, 0.19], "contradicted contradicted supported supported"),
        ([-0.2, -0.21, np.nan], "inconclusive inconclusive inconclusive inconclusive"),
    ],
)
def test_verdicts_need_evidence_and_no_effect_needs_equivalence(differences, verdicts):
    effect = paired_effects(pd.DataFrame({"base": 0.0, "a": differences}), "base", 0.01).loc["a"]
    assert [judge("", "", effect, each, 0.01).verdict for each in (BETTER, SAME, WORSE, NO_GAIN)] == verdicts.split()


def test_a_gain_that_only_holms_correction_denies_is_inconclusive_and_says_so():
    losses = pd.DataFrame({"base": 0.0, "a": [-0.1, -0.15, -0.2], "b": [0.1, -0.1, 0], "c": [0.1, -0.1, 0]})
    assert judge("", "", paired_effects(losses[["base", "a"]], "base").loc["a"], BETTER, 0.01).verdict == "supported"
    claim = judge("", "", paired_effects(losses, "base").loc["a"], BETTER, 0.01)
    assert (claim.high < 0, claim.verdict, claim.reason) == (True, "inconclusive", "after Holm's correction p is 0.11")


def test_intervals_over_source_documents_cover_when_passages_of_one_book_are_alike():
    rng, covered, naively = np.random.default_rng(0), 0, 0
    for _ in range(600):
        origins, sizes = rng.integers(12, size=100), rng.integers(500, 4000, 100)
        bits = sizes * (0.05 + rng.normal(0, 0.02, 12)[origins] + rng.normal(0, 0.005, 100))
        by_book, by_passage = (mean_over_sources(bits, sizes, each) for each in (origins, np.arange(100)))
        covered += by_book.low <= 0.05 <= by_book.high
        naively += by_passage.low <= 0.05 <= by_passage.high
    assert naively / 600 < 0.6 < 0.92 < covered / 600 < 0.98


def test_an_unknown_estimate_decides_nothing():
    assert {within("", "", Estimate(1.0), **bound).verdict for bound in ({"low": 0}, {"high": 0})} == {"inconclusive"}


def test_the_share_of_the_gap_covers_and_is_withheld_when_the_gap_is_unclear():
    rng, covered = np.random.default_rng(0), 0
    for _ in range(600):
        losses = simulated(rng, {"b": -0.6, "c": -0.15})
        share = ratio_of_means(losses.c - losses.base, losses.b - losses.base)
        covered += share.low <= 0.25 <= share.high
    assert 0.92 < covered / 600 < 0.98
    assert np.isnan(ratio_of_means(pd.Series([1.0, 2, 3]), pd.Series([-1.0, 1, 0.5])).estimate)


def test_the_factorial_recovers_planted_values():
    seeds = pd.Series([2.0, 2.1, 2.3])
    cells = {frozenset(on): seeds - 0.2 * ("a" in on) + 0.1 * (len(on) == 2) for on in ("", "a", "b", "ab")}
    assert factorial_effects(cells, ["a", "b"]).estimate.to_dict() == pytest.approx(
        {"a": -0.15, "b": 0.05, "a × b": 0.1}
    )


def test_holms_correction_is_that_of_statsmodels():
    p = pd.Series([0.04, 0.001, np.nan, 0.04, 0.011, 0.6, 0.012])
    expected = pd.Series(multipletests(p.fillna(1), method="holm")[1]).where(p.notna())
    pd.testing.assert_series_equal(holm(p), expected)


@pytest.mark.parametrize("seeds", [3, 8, 40])
def test_a_mean_effect_is_scipys_t_test(seeds):
    values = np.random.default_rng(seeds).normal(0.3, 1, seeds)
    ours, theirs = mean_effect(values), stats.ttest_1samp(values, 0)
    assert (ours.low, ours.high, ours.p) == pytest.approx((*theirs.confidence_interval(), theirs.pvalue))


def test_a_reason_that_holds_under_one_condition_names_it():
    plain = Claim("a", "yes", -1, -2, -0.5, SUPPORTED)
    short = plain.unless("a run diverged")
    assert in_all({"here": plain, "there": short}, "the place").reason.endswith("; there, a run diverged")
    assert in_all({"here": short, "there": short}, "the place").reason.endswith("); a run diverged")
