import json

import numpy as np
import pandas as pd
import pytest
from samples import SHARED, bytelab, needs_shared

from bytelab.stats.isoflop import vertex
from bytelab.stats.scaling import fit_scaling, grouped, least_of
from bytelab.studies.runs_file import read_runs
from bytelab.studies.scaling.advice import advise

TRUTH = {"alpha": 0.47, "beta": 0.5, "gamma": -0.2, "delta": 0.035, "F": 0.03}


def simulated(seed, noise=0.002, beta=0.5, budgets=(1e19, 1e20, 1e21, 1e22), rates=(1, 2, 4, 8)):
    rng, rows = np.random.default_rng(seed), []
    for flops in budgets:
        for rate in rates:
            best = 17 * flops**0.47 * rate**beta
            floor = 3000 * flops**-0.2 + 0.03 * np.log(flops**0.035 * rate / 18) ** 2 + 0.7
            for x in np.linspace(-1.2, 1.2, 6) + rng.uniform(-0.3, 0.3):
                size = best * np.exp(x)
                rows.append((flops, rate, size, flops * rate / 6 / size, floor + 0.02 * x * x + rng.normal(0, noise)))
    columns = ["flops", "compression", "bytes", "parameters", "bpb"]
    return pd.DataFrame(rows, columns=columns).assign(family="latent", language="en")


def test_a_known_law_is_recovered_exactly_without_noise():
    (law,) = fit_scaling(simulated(0, noise=0), draws=20).laws
    assert {name: law[name].estimate for name in TRUTH} == pytest.approx(TRUTH, abs=1e-4)
    assert [law[name].estimate for name in ("B0", "T0", "E")] == pytest.approx([17, 18, 0.7], rel=1e-3)
    assert max(law.held_out[f"{name}_error"] for name in ("log_bytes", "log_parameters", "bpb")) < 1e-4


def test_a_loss_that_falls_as_the_logarithm_of_compute_has_no_floor_to_report():
    runs = simulated(0)
    runs["bpb"] += 8 - 0.1 * np.log(runs.flops) - 3000 * runs.flops**-0.2
    (law,) = fit_scaling(runs, draws=100).laws
    assert law["gamma"].low < 0 < law["gamma"].high
    assert np.isnan([law["L0"].estimate, law["E"].estimate]).all() and "L0 and E" in law.missing[-1]
    assert advise(law, 1e21)["bpb"].estimate == pytest.approx(8.7 - 0.1 * np.log(1e21), abs=0.005)


def test_the_best_of_four_equal_rates_is_not_taken_for_a_gain():
    rng = np.random.default_rng(0)

    def interval(truth):
        estimates = np.array(truth) + rng.normal(size=len(truth))
        return vars(least_of(np.vstack([estimates, estimates + rng.normal(size=(400, len(truth)))])))

    alike, one_ahead = (pd.DataFrame(interval(truth) for _ in range(2000)) for truth in ([0] * 4, [-5, 0, 0, 0]))
    assert alike.estimate.mean() < -0.8  # the choice does flatter the estimate
    assert (alike.high < 0).mean() < 0.04
    assert ((one_ahead.low < -5) & (one_ahead.high > -5)).mean() > 0.95 and (one_ahead.high < 0).mean() > 0.95


def test_the_intervals_cover_nine_times_in_ten_without_being_vacuous():
    laws = [
        fit_scaling(simulated(seed, budgets=(1e19, 1e20, 1e21)), draws=120, seed=seed).laws[0] for seed in range(50)
    ]
    for name, truth in TRUTH.items():
        found = pd.DataFrame(vars(law[name]) for law in laws)
        assert ((found.low <= truth) & (truth <= found.high)).mean() >= 0.9, name
        assert (found.high - found.low).median() < 2 * 3.92 * found.estimate.std(), name


@pytest.mark.parametrize("best", [1.3, 2.2, 3.6, 5])
@pytest.mark.parametrize("steeper", [0.2, 1, 5])
def test_the_interval_of_the_best_rate_holds_the_truth_whatever_the_shape(best, steeper):
    runs = simulated(0, noise=1e-5, budgets=(1e20,), rates=(1, 3.4, 4, 6, 12))
    distance = np.log(runs.compression / best)
    runs["bpb"] += (
        0.1 * np.maximum(-distance, steeper * distance) - 0.03 * np.log(1e20**0.035 * runs.compression / 18) ** 2
    )
    (found,) = (each.compression for each in fit_scaling(runs, draws=100).optima)
    assert not (found.low > best or found.high < best)
    assert best < 3.4 or steeper != 1 or 1 <= found.low < found.high <= 12


def test_seeds_of_two_sizes_do_not_pass_for_a_parabola():
    runs = pd.DataFrame({"bytes": [100, 101, 200, 202], "parameters": [9, 9, 4, 4], "bpb": [3.0, 2.9, 2.9, 3.0]})
    (curve,) = fit_scaling(runs.assign(flops=1e9, compression=2, family="", language=""), draws=20).curves.itertuples()
    assert (curve.used, curve.repeats) == (False, 2)


@pytest.mark.parametrize(
    ("losses", "side"),
    [([3, 1, 2], None), ([3, 2, 1.9], None), ([3, 2, 1.2], "more bytes"), ([1, 3, 2], "fewer bytes")],
)
def test_an_unbracketed_curve_names_its_open_side(losses, side):
    assert vertex(np.array([0.0, 1, 2.1]), np.array(losses, float)).open_side == side


def test_an_unbracketed_curve_is_flagged_and_kept_out():
    runs = simulated(0, noise=0)
    runs.loc[:5, "bpb"] = [1.5, 1.4, 1.31, 1.23, 1.16, 1.1]
    fits = fit_scaling(runs, draws=20)
    assert fits.curves.used.tolist() == [False] + [True] * 15
    assert fits.laws[0]["beta"].estimate == pytest.approx(0.5)


def test_values_within_three_percent_form_one_group():
    assert grouped(pd.Series([3.97, 4.0, 4.05, 4.2])).tolist() == [4.0, 4.0, 4.0, 4.2]


@pytest.mark.parametrize(
    ("grid", "known", "missing"),
    [
        ({"budgets": (1e19, 1e20)}, {"alpha", "beta"}, "Law II needs"),
        ({"rates": (4,)}, {"alpha"}, "Law I in full needs"),
        ({"budgets": (1e19,)}, set(), "2 budgets or more"),
    ],
)
def test_too_few_budgets_or_rates_give_what_is_possible(grid, known, missing, tmp_path):
    simulated(0, **grid).to_csv(tmp_path / "runs.csv")
    fits = json.loads(bytelab("fit", tmp_path / "runs.csv", "--json").stdout)
    assert {name for law in fits["laws"] for name in TRUTH if law[name]["estimate"] is not None} == known
    assert missing in " ".join(fits["missing"])
    assert "error:" in bytelab("advise", tmp_path / "runs.csv", "--flops", "1e20", code=2).stderr


def test_a_language_is_one_group_however_its_name_is_typed(tmp_path):
    spellings = ["fran\u00e7ais", " Franc\u0327ais", "\uff46ran\u00e7ais"]
    simulated(0)[:3].assign(language=spellings).to_csv(tmp_path / "runs.csv")
    assert read_runs(tmp_path / "runs.csv")[0].language.tolist() == spellings[:1] * 3


def test_advice_follows_a_file_in_any_spelling_or_the_paper(tmp_path):
    table = simulated(0, noise=0).rename(columns=str.upper).to_csv(sep=";", decimal=",", index=False)
    (tmp_path / "runs.csv").write_text("Our runs\n\n" + table, encoding="utf-16")
    ours = json.loads(bytelab("advise", tmp_path / "runs.csv", "--flops", "1e24", "--json").stdout)
    rate = 18 / 1e24**0.035
    assert [ours[name]["estimate"] for name in ("compression", "bytes")] == pytest.approx(
        [rate, 17 * 1e24**0.47 * rate**0.5], rel=1e-3
    )
    assert ours["extrapolation"] == pytest.approx(100)
    papers = json.loads(bytelab("advise", "--flops", "1e20", "--json").stdout)
    assert [papers[name]["estimate"] for name in ("compression", "bytes_per_parameter")] == pytest.approx(
        [3.69, 62], rel=0.12
    )


@needs_shared
def test_the_papers_runs_give_the_published_values():
    fits = json.loads(bytelab("fit", SHARED / "isoflop-runs.csv", "--json").stdout)
    (law,) = ({name: value["estimate"] for name, value in each.items() if "estimate" in value} for each in fits["laws"])
    assert [round(law[name], 2) for name in ("alpha", "beta", "gamma", "alpha_bytes")] == [0.48, 0.50, -0.19, 0.54]
    assert [round(law["F"], 3), round(law["delta"], 3), round(law["T0"] / 1e20 ** law["delta"], 2)] == [
        0.032,
        0.034,
        3.66,
    ]
    optima = {
        each["language"]: (round(each["compression"]["estimate"], 2), round(each["bytes_per_parameter"]["estimate"], 1))
        for each in fits["optima"]
        if each["flops"] == 1e20
    }
    assert optima == {"eng": (3.71, 62.1), "fra": (4.16, 57.8), "rus": (5.67, 96.3)}
