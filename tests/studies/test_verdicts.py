"""A planted answer for every outcome of every claim. Records are made up for a real plan, and really analysed."""

import math

import numpy as np
import pandas as pd
import pytest
from planted import (
    CONTRADICTED,
    INCONCLUSIVE,
    NOT_MEASURED,
    PASSAGES,
    SUPPORTED,
    findings_of,
    model,
    noise,
    text,
)

from bytelab.config.loading import from_mapping, load_config
from bytelab.errors import UserError
from bytelab.model.counts import trunk_parameters
from bytelab.stats.claims import Estimate
from bytelab.stats.scaling import Fits
from bytelab.studies.catalog import study_named
from bytelab.studies.findings import Result
from bytelab.studies.labels import Labels, Role
from bytelab.studies.scaling.claims import Evidence, parity_claims

pytestmark = pytest.mark.usefixtures("here")


def claims_of(*arguments, **options):
    return findings_of(*arguments, **options).claims


def named(claims, words):
    (claim,) = (claim for claim in claims if words in claim.claim)
    return claim


# The simulation

LADDER = {
    "seeds": [0, 1, 2, 3],
    "main_arms": ["ngrams", "pooling"],
    "ladder": [{"scale": 2, "steps": 5715, "seeds": [0, 1, 2]}, {"scale": 3, "steps": 20_000}],
    "sweep": {"rates": [0.001, 0.002], "seeds": [9]},
    "own_rates": ["ngrams", "pooling"],
    "other_recipes": {"muon": {"optimizer": "muon"}},
    "expect": {"end-prior": "better", "subword-loss": "same", "predict-subword": "worse"},
}
AS_IN_THE_PAPER = {
    "subwords": -0.4, "ngrams": -0.2, "pooling": -0.05, "end-prior": -0.3, "end-bias": 0.05, "start-prior": -0.1,
    "start-bias": -0.04, "positions-prior": -0.03, "positions-bias": 0, "subword-loss": 0, "predict-subword": 0.05,
    "muon": -0.1, "counting": 0.1,
}  # fmt: skip
OPPOSITE = {arm: -effect or -0.05 for arm, effect in AS_IN_THE_PAPER.items()}


def planted(effects, spread=0.001, at_level=(1, 0.5, 0.2), **facts):
    def record_of(spec, labels):
        level = (2.5, 2.1, 1.85)[labels.level]
        if spec.kind == "counting":
            return model(level + effects["counting"], order=7)
        bpb = level + effects.get(labels.arm, 0) * at_level[labels.level] + effects["muon"] * bool(labels.recipe)
        # Signs alternate, so that a large spread hides every effect.
        bpb += spread * (-1) ** spec.seed * (1 + abs(noise(labels.arm, labels.role, labels.level)))
        size, read = trunk_parameters(spec.model), spec.steps * spec.batch_rows * spec.context_bytes
        flops = dict.fromkeys(["flops", "trunk_flops"], 6 * size * read)
        return model(bpb, steps=spec.steps, parameters=size, bytes=read, **flops, **facts)

    return record_of


@pytest.mark.parametrize(("spread", "is_noted"), [(0.001, True), (0.2, False)])
def test_the_byte_model_is_said_to_lose_to_counting_only_if_its_interval_shows_it(spread, is_noted):
    record_of = planted(AS_IN_THE_PAPER | {"counting": -0.1}, spread)
    notes = findings_of("simulation", {"seeds": [0, 1, 2, 3]}, record_of).notes
    assert any("loses to counting" in note for note in notes) == is_noted


def test_the_simulation_supports_what_the_runs_bear_out_and_tells_the_kinds_apart():
    claims = claims_of("simulation", LADDER, planted(AS_IN_THE_PAPER))
    assert {claim.verdict for claim in claims} == {SUPPORTED}
    assert len({claim.key for claim in claims} - {""}) == len(claims)
    assert [claim.kind for claim in claims] == ["paper"] * 13 + ["open question"] * 9 + ["hypothesis"] * 3
    assert named(claims, "H2").estimate == pytest.approx(-0.05, abs=0.002)
    assert named(claims, "H2").trend.startswith("by parameters: -0.0")
    assert "at 98k" in named(claims, "H2").trend


@pytest.mark.parametrize(("seeds", "against_usual"), [([0, 1, 2], SUPPORTED), ([5, 6, 7], NOT_MEASURED)])
def test_a_recipe_picks_its_arms_and_has_its_own_seeds(seeds, against_usual):
    trained = set()

    def record_of(spec, labels):
        if labels.role == Role.OTHER_RECIPE:
            trained.add((labels.arm, labels.level, spec.seed))
        return planted(AS_IN_THE_PAPER)(spec, labels)

    recipes = {"muon": {"optimizer": "muon", "arms": ["ngrams"], "seeds": seeds, "rungs": 2}}
    claims = claims_of("simulation", LADDER | {"other_recipes": recipes}, record_of)
    arms = [("bytes", 0), ("ngrams", 0), ("placebo-random", 0), ("bytes", 1), ("ngrams", 1)]
    assert trained == {(*arm, seed) for arm in arms for seed in seeds}
    gain = named(claims, "gives a gain under muon")
    assert (gain.verdict, gain.estimate) == (SUPPORTED, pytest.approx(-0.2, abs=0.002))
    assert named(claims, "is better under muon").verdict == against_usual


def test_a_recipe_picks_only_main_arms():
    recipes = {"muon": {"optimizer": "muon", "arms": ["end-prior"]}}
    with pytest.raises(UserError, match=r"other_recipes\.muon\.arms"):
        claims_of("simulation", LADDER | {"other_recipes": recipes}, planted(AS_IN_THE_PAPER))


def test_a_trend_says_when_a_larger_size_rests_on_the_runs_that_are_left():
    def record_of(spec, labels):
        is_lost = (labels.role, labels.arm, labels.level) == (Role.ARM, "pooling", 1) and spec.seed == 2
        return None if is_lost else planted(AS_IN_THE_PAPER)(spec, labels)

    claims = claims_of("simulation", LADDER, record_of)
    assert named(claims, "H2").verdict == SUPPORTED
    assert "; at 98k, 1 of its 6 runs did not finish" in named(claims, "H2").trend
    assert "did not finish" not in named(claims, "H1: that gain").trend


@pytest.mark.parametrize(
    ("swept", "undecided"),
    [
        (("pooling", None), ["pooling gives a gain at its own"]),
        (("subwords", None), ["equal trunk FLOPs", "equal total FLOPs"]),
        (("bytes", "muon"), ["is better under muon", "ngrams gives a gain under", "pooling gives a gain under"]),
    ],
)
def test_a_claim_waits_for_the_sweep_that_sets_its_learning_rate(swept, undecided):
    def record_of(spec, labels):
        is_lost = labels.role == "sweep" and (labels.arm, labels.recipe) == swept
        return None if is_lost and spec.optimizer.learning_rate == 0.002 else planted(AS_IN_THE_PAPER)(spec, labels)

    claims = claims_of("simulation", LADDER, record_of)
    waiting = [claim for claim in claims if claim.verdict != SUPPORTED]
    assert waiting == [named(claims, words) for words in undecided]
    assert {(claim.verdict, "sweep" in claim.reason) for claim in waiting} == {(INCONCLUSIVE, True)}


def test_a_comparison_waits_for_its_arms_sweep_too():
    arms = {"a": {}, "b": {"steps": 500, "sweep": {"rates": [0.001, 0.002], "seeds": 9}}, "c": {"steps": 600}}

    def verdicts(lost):
        def record_of(spec, labels):
            bpb = 2.5 - 0.1 * (labels.arm != "a") + 0.001 * noise(labels.arm, spec.seed)
            return None if (labels.role, spec.optimizer.learning_rate) == lost else model(bpb)

        claims = claims_of(
            "compare", {"arms": arms, "learning_rate": 0.01, "expect": {"b": "better", "c": "better"}}, record_of
        )
        return [claim.verdict for claim in claims]

    assert verdicts(lost=None) == [SUPPORTED, SUPPORTED]
    assert verdicts(lost=("sweep", 0.002)) == [INCONCLUSIVE, SUPPORTED]


def test_the_simulation_contradicts_the_opposite():
    claims = claims_of("simulation", LADDER, planted(OPPOSITE))
    claims = [claim for claim in claims if not claim.claim.startswith("The placebo")]
    shrinks = named(claims, "shrinks")
    assert {claim.verdict for claim in claims if claim is not shrinks} == {CONTRADICTED}
    assert (shrinks.verdict, shrinks.reason) == (INCONCLUSIVE, "the smallest model shows no gain that could shrink")
    growing = claims_of("simulation", LADDER, planted(AS_IN_THE_PAPER, at_level=(1, 1.2, 1.4)))
    assert named(growing, "shrinks").verdict == CONTRADICTED


def test_the_simulation_decides_nothing_under_noise_and_measures_nothing_without_runs():
    noisy = claims_of("simulation", LADDER, planted(AS_IN_THE_PAPER, 9))
    assert {claim.verdict for claim in noisy if "shrinks" not in claim.claim} == {INCONCLUSIVE}
    assert named(noisy, "shrinks").verdict in (INCONCLUSIVE, NOT_MEASURED)
    claims = claims_of("simulation", LADDER, lambda *_: None)
    assert ({claim.verdict for claim in claims}, len(claims)) == ({NOT_MEASURED}, 25)
    assert all(claim.reason for claim in claims)


@pytest.mark.parametrize(
    ("arm", "parts", "words"),
    [
        ("pooling", {"pooling": {"reduce": "mean"}}, "H2"),
        ("pooling", {"pooling": {"reduce": "sum", "k": 2}}, "H2"),
        ("pooling", {"pooling": {"reduce": "sum", "until": 0.01}}, "H2"),
        ("pooling", {"pooling": {"reduce": "sum", "until": 0.9}}, "H2"),
        ("pooling", {"pooling": {"reduce": "sum"}, "loss_per_subword": {}}, "H2"),
        ("ngrams", {"ngram_embeddings": {"engram": False}}, "embeddings give"),
        ("start-bias", {"start_flags": {"table": False}}, "start flags leave"),
        ("start-bias", {"start_flags": {"table": True, "until": 0.5, "boundaries": "whitespace"}}, "start flags leave"),
        ("predict-subword", {"predict_subword": {"byte_weight": 1}}, "H7"),
    ],
)
def test_only_the_papers_form_of_an_arm_stands_for_the_paper(arm, parts, words):
    claim = named(claims_of("simulation", {"arms": {arm: parts}}, planted(OPPOSITE)), words)
    assert (claim.verdict, "paper's form" in claim.reason) == (NOT_MEASURED, True)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("pooling", "H2"),
        ("ngram_embeddings", "embeddings give"),
        ("start_flags", "start flags give"),
        ("predict_subword", "H7"),
    ],
)
def test_an_intervention_without_options_is_the_papers(name, words):
    arms = dict.fromkeys(load_config("quick").studies.simulation.arms) | {"mine": {name: {}}}
    assert named(claims_of("simulation", {"arms": arms}, planted(AS_IN_THE_PAPER)), words).verdict != NOT_MEASURED


def test_a_trend_needs_three_sizes_and_a_gain_that_keeps_its_worth_does_not_shrink():
    two = claims_of("simulation", LADDER | {"ladder": LADDER["ladder"][:1]}, planted(AS_IN_THE_PAPER))
    assert (named(two, "shrinks").verdict, "3 sizes" in named(two, "shrinks").reason) == (NOT_MEASURED, True)
    claims = claims_of("simulation", LADDER, planted(AS_IN_THE_PAPER, at_level=(1, 0.8, 0.7)))
    assert named(claims, "shrinks").verdict == CONTRADICTED  # the difference in loss shrinks, and its multiplier grows


def test_a_better_model_is_named_with_its_size_and_must_be_better_on_every_rung():
    claim = named(claims_of("simulation", LADDER, planted(AS_IN_THE_PAPER, at_level=(1, 1, -1))), "equal trunk")
    assert (claim.verdict, "at 25k parameters" in claim.claim, "330k" in claim.reason) == (INCONCLUSIVE, True, True)


KEPT, REMOVED = "placebo-random", "placebo@until-0.13"
FOUR_SEEDS = {"seeds": [0, 1, 2, 3]}


@pytest.mark.parametrize(
    ("placebo", "starts", "ends"),
    [(0, SUPPORTED, CONTRADICTED), (-0.04, CONTRADICTED, SUPPORTED), (0.1, SUPPORTED, CONTRADICTED)],
)
def test_a_claim_about_boundaries_is_a_difference_from_the_placebo_that_lasts_as_long(placebo, starts, ends):
    effects = AS_IN_THE_PAPER | {"start-bias": -0.04, "end-bias": -0.04, REMOVED: placebo, KEPT: 0.02}
    claims = claims_of("simulation", FOUR_SEEDS, planted(effects))
    gain, no_gain = named(claims, "start flags leave"), named(claims, "end flags leave")
    assert (gain.verdict, no_gain.verdict) == (starts, ends)
    assert [gain.estimate, no_gain.estimate] == pytest.approx([-0.04 - placebo] * 2, abs=1e-6)
    assert "against the placebo" in gain.claim
    assert named(claims, "start flags give").estimate == pytest.approx(-0.1 - 0.02, abs=1e-6)


def test_beating_a_harmful_placebo_is_no_gain():
    effects = AS_IN_THE_PAPER | {"start-bias": 0.03, REMOVED: 0.1}
    claim = named(claims_of("simulation", FOUR_SEEDS, planted(effects)), "start flags leave")
    assert (claim.high < 0, claim.verdict, "plain byte model" in claim.reason) == (True, INCONCLUSIVE, True)


@pytest.mark.parametrize("placebo", [KEPT, REMOVED])
@pytest.mark.parametrize(("gain", "verdict"), [(0, SUPPORTED), (-0.02, SUPPORTED), (-0.05, INCONCLUSIVE)])
def test_a_gain_that_a_placebo_matches_gets_no_verdict_and_no_sentence(placebo, gain, verdict):
    settings = FOUR_SEEDS | {"expect": {"pooling": "better"}}
    findings = findings_of("simulation", settings, planted(AS_IN_THE_PAPER | {placebo: gain}))
    for claim in (named(findings.claims, "H2"), named(findings.claims, "The arm pooling")):
        assert (claim.verdict, placebo in claim.reason) == (verdict, verdict == INCONCLUSIVE)
    assert named(findings.claims, "embeddings give").verdict == SUPPORTED  # a larger gain keeps its verdict
    assert named(findings.claims, f"The placebo “{placebo}”").verdict == (CONTRADICTED if gain else SUPPORTED)
    assert any("baseline is not sound" in note for note in findings.notes) == bool(gain)
    (gains,) = (sentence for sentence in findings.answer if "gains most" in sentence)
    assert ("Several bytes" in gains, "control" in gains) == (verdict == SUPPORTED, False)


def test_another_recipe_has_a_placebo_of_its_own():
    def record_of(spec, labels):
        return planted(AS_IN_THE_PAPER | {KEPT: -0.06 * bool(labels.recipe)})(spec, labels)

    findings = findings_of("simulation", LADDER, record_of)
    claims = findings.claims
    assert [claim for claim in claims if claim.verdict != SUPPORTED] == [named(claims, "pooling gives a gain under")]
    (note,) = (note for note in findings.notes if "baseline is not sound" in note)
    assert note.startswith(f"The placebo “{KEPT}”") and "under the recipe “muon” lowers its loss by 0.06" in note


def test_the_opening_names_every_effect_that_only_lacks_a_verdict():
    findings = findings_of("simulation", FOUR_SEEDS, planted(AS_IN_THE_PAPER | {KEPT: -0.5}))
    summary, opening = findings.tables["summary"], " ".join(findings.answer)
    blocked = summary[(summary.high < 0) & ~summary.is_placebo & (summary.arm != "subwords")].change
    assert len(blocked) > 2 and all(f"“{change}”" in opening for change in blocked)


def test_no_gain_gets_a_verdict_while_a_placebo_lacks_a_run():
    def record_of(spec, labels):
        return None if (labels.arm, getattr(spec, "seed", 0)) == (KEPT, 3) else planted(AS_IN_THE_PAPER)(spec, labels)

    claims = claims_of("simulation", FOUR_SEEDS, record_of)
    assert (named(claims, "H2").verdict, KEPT in named(claims, "H2").reason) == (INCONCLUSIVE, True)
    assert named(claims, "H7").verdict == SUPPORTED


def test_the_placebo_is_trained_whatever_the_arms_and_only_once():
    def placebos(arms):
        runs = findings_of("simulation", {"arms": arms}, planted(AS_IN_THE_PAPER)).tables["summary"]
        return set(runs.arm[runs.is_placebo])

    mine = {"start_flags": {"table": True, "until": 0.13, "boundaries": "random"}}
    assert placebos({"mine": mine}) == {KEPT, "mine"}
    assert placebos(dict.fromkeys(from_mapping({}).studies.simulation.arms)) == {"placebo@until-1"}


def test_a_raw_loss_stands_beside_its_paid_one_and_its_verdict_says_whose_measure_it_is():
    def record_of(spec, labels):
        record = planted(AS_IN_THE_PAPER)(spec, labels)
        return record | {"leaks": True, "bpb": record["bpb"] + 0.29} if labels.arm == "end-prior" else record

    findings = findings_of("simulation", FOUR_SEEDS, record_of)
    claim, other = named(findings.claims, "end flags give"), named(findings.claims, "H2")
    assert (claim.verdict, "repeats the paper's measure" in claim.reason) == (SUPPORTED, True)
    assert (claim.estimate, claim.paid) == pytest.approx((-0.3, -0.01), abs=1e-6)
    assert claim.paid_low < claim.paid < claim.paid_high
    assert named(findings.claims, "end flags gain more").paid == pytest.approx(0.09, abs=1e-6)
    assert math.isnan(other.paid) and not other.reason
    (row,) = findings.tables["effects"].query("arm == 'end-prior' and measure == 'raw'").itertuples()
    assert (row.estimate, row.paid) == pytest.approx((-0.3, -0.01), abs=1e-6)


def losing_one_pooling_run(record):
    whole = planted(AS_IN_THE_PAPER)
    return lambda spec, labels: record if (labels.arm, spec.seed) == ("pooling", 3) else whole(spec, labels)


def gaining_on_one_book(spec, labels):
    gain = (labels.arm == "pooling") * (np.arange(PASSAGES) % 12 == 0)
    record = planted(AS_IN_THE_PAPER | {"pooling": 0})(spec, labels)
    return record | {
        key: value for key, value in model(record["bpb"] - gain).items() if key.endswith(("bpb", "documents"))
    }


@pytest.mark.parametrize(
    ("settings", "record_of", "books", "reason"),
    [
        ({"steps": 240}, planted(AS_IN_THE_PAPER), 12, "9.7 bytes per parameter"),
        ({}, planted(AS_IN_THE_PAPER), 4, "this is from 4"),
        ({}, planted(AS_IN_THE_PAPER, passage_bytes=2), 12, "has 48 bytes"),
        ({}, losing_one_pooling_run(None), 12, "1 of its 8 runs did not finish"),
        (
            {},
            losing_one_pooling_run(model(9, status="diverged", raw_bpb=None) | {"bpb": None}),
            12,
            "1 of its 8 runs diverged",
        ),
        ({}, gaining_on_one_book, 12, "over source documents the interval is"),
    ],
)
def test_a_clear_gain_is_inconclusive_if_the_design_cannot_decide(settings, record_of, books, reason):
    claim = named(claims_of("simulation", {"seeds": [0, 1, 2, 3]} | settings, record_of, books), "H2")
    assert (claim.high < 0, claim.verdict) == (True, INCONCLUSIVE)
    assert reason in claim.reason


# Scaling

PARITY = {"en": 1, "fr": 1.2, "ru": 1.6, "en-x2": 2}
RATES = (1, 2, 2.4, 2.8, 3.3, 4, 4.7, 5.6, 6.7, 8)  # a best rate is known only as well as its neighbours allow


def scaling_claims(**options):
    return scaling_findings(**options).claims


def scaling_findings(budgets=(1e19, 1e20, 1e21), seeds=(0, 1), rates=RATES, spread=3e-4, finished=True, **truth):
    truth = {
        "alpha": 0.48, "beta": 0.5, "subword_beta": 0.5, "delta": 0.04, "best": 3, "curvature": 0.03, "plain": 0.1,
        "parity": 0.6, "trunk": 0,
    } | truth  # fmt: skip
    languages = {"corpora": [], "budget": budgets[0], "bytes_per_patch": [2]}
    config = from_mapping({"name": "planted", "studies": {"scaling": {"bootstrap": 60, "languages": languages}}})
    results = text("wikipedia-en")
    results += [Result("parity", name, Labels(Role.PARITY, language=name), {"parity": PARITY[name]}) for name in PARITY]
    curves = [(family, "en", flops, rate) for family in ("latent", "subword") for flops in budgets for rate in rates]
    curves += [("latent", language, budgets[0], rate) for language in list(PARITY)[1:] for rate in rates]
    curves += [("byte", "en", flops, 1) for flops in budgets if truth["plain"] is not None]
    for family, language, flops, rate in curves:
        shift = PARITY[language] ** truth["parity"]
        beta = truth["subword_beta" if family == "subword" else "beta"]
        best_bytes = 17 * flops ** truth["alpha"] * rate**beta * shift**0.5
        best_rate = truth["best"] * shift * (flops / 1e20) ** -truth["delta"]
        floor = truth["plain"] if family == "byte" else truth["curvature"] * math.log(rate / best_rate) ** 2
        for x, seed in ((x, seed) for x in np.linspace(-1.2, 1.2, 5) for seed in seeds):
            key, read = (family, language, flops, rate, x, seed), best_bytes * math.exp(x)
            bpb = 0.7 + 3000 * flops**-0.2 + floor + 0.05 * x * x + spread * noise(*key)
            spec = {
                "model": {"local": family == "latent", "width": 1, "layers": 1}, "segmentation": family != "byte",
                "seed": seed, "optimizer": {"learning_rate": 1}, "budget_flops": flops,
            }  # fmt: skip
            size = flops * rate / 6 / read * rate ** (truth["trunk"] * (family == "subword"))
            facts = {"family": family, "bytes": read, "parameters": size, "flops": flops, "compression": rate}
            labels = {"role": "grid", "corpus": "wikipedia-en", "language": language, "variant": family}
            labels |= {"compression": rate, "is_bpe": family == "subword" and rate == 4}
            record = model(bpb, spec=spec, test_compression=rate, **facts)
            results.append(Result("run", repr(key), Labels.of(labels), record if finished else None))
    return study_named("scaling", config).analyse(results)


@pytest.mark.parametrize(("plain", "words"), [(0.1, "beats"), (-0.1, "loses to")])
def test_scaling_opens_with_the_subword_models_lead_which_no_claim_names(plain, words):
    findings = scaling_findings(plain=plain, rates=(2, 3, 4), delta=0)
    assert list(findings.tables["subwords"].estimate) == pytest.approx([-plain] * 3, abs=0.001)
    assert findings.answer[0].startswith(f"At 1e21 FLOPs, the best subword model {words} the best plain byte model")
    assert float(findings.answer[0].partition(", by ")[2].split()[0]) == pytest.approx(0.1, abs=0.001)


def test_scaling_supports_the_papers_laws_and_measures_nothing_without_runs():
    claims = scaling_claims()
    assert [claim.verdict for claim in claims] == [SUPPORTED] * 10
    assert [claim.claim for claim in claims if claim.kind != "paper"] == [named(claims, "plain byte").claim]
    assert [claim.verdict for claim in scaling_claims(finished=False)] == [NOT_MEASURED] * 10


@pytest.mark.parametrize(
    ("truth", "contradicted"),
    [
        ({"beta": 0.23, "subword_beta": 0.23, "alpha": 0.7}, ["constant across", "grow alike"]),
        ({"beta": 1}, ["constant across", "nearer 0.5", "agree"]),
        ({"best": 5.5, "delta": -0.04, "parity": -0.6}, ["below BPE", "falls with", "T* grows", "ρ* grows"]),
        ({"best": 20}, ["inner minimum"]),
        ({"plain": -0.1}, ["plain byte"]),
    ],
)
def test_scaling_contradicts_just_what_is_planted_otherwise(truth, contradicted):
    claims = scaling_claims(**truth)
    assert [claim for claim in claims if claim.verdict == CONTRADICTED] == [
        named(claims, each) for each in contradicted
    ]


@pytest.mark.parametrize(
    ("design", "undecided", "reason"),
    [
        ({"seeds": [0]}, [""], "repeated with another seed"),
        ({"budgets": (1e19, 2e19, 6e19)}, ["(β", "(α", "(δ", "agree"], "span tenfold"),
        ({"budgets": (1e19, 1e21)}, ["(β", "(α", "agree"], "3 budgets"),
        ({"plain": -0.1}, ["inner minimum", "below BPE", "(δ", "T* grows"], "is not shown to beat a plain byte model"),
        ({"plain": None}, ["inner minimum", "below BPE", "(δ", "T* grows"], "no plain byte model"),
        ({"best": 20}, ["below BPE"], "outside the runs"),
        ({"best": 20}, ["(δ"], "no clear minimum"),
    ],
)
def test_scaling_says_which_condition_a_design_misses(design, undecided, reason):
    claims = [claim for claim in scaling_claims(**design) if any(words in claim.claim for words in undecided)]
    assert len(claims) >= len(undecided)
    assert {(claim.verdict, reason in claim.reason) for claim in claims} == {(INCONCLUSIVE, True)}


@pytest.mark.parametrize(
    ("truth", "verdict"),
    [
        ({"trunk": -0.8}, INCONCLUSIVE),  # the trunk's share of the FLOPs falls with the rate, and B* is as for latent
        ({"trunk": 0.8, "subword_beta": 0.9}, INCONCLUSIVE),
        ({"trunk": -0.2, "subword_beta": 0.9}, CONTRADICTED),
        ({"trunk": -0.05}, SUPPORTED),
    ],
)
def test_an_exponents_verdict_needs_the_law_and_the_bytes_alone_to_agree(truth, verdict):
    claim = named(scaling_claims(**truth), "agree")
    assert (claim.verdict, "from B* alone" in claim.reason) == (verdict, verdict == INCONCLUSIVE)


def test_a_best_rate_gets_no_verdict_from_a_gap_between_the_rates_that_were_trained():
    claim = named(scaling_claims(rates=(1, 4, 8)), "below BPE")
    assert (claim.estimate < 0.8, claim.verdict, claim.low, claim.high) == (True, INCONCLUSIVE, 1 / 4, 8 / 4)


def test_optima_that_fall_on_a_line_give_a_slope_no_surer_than_they_are():
    parity = np.exp([0, 0, 1, 1])
    languages = pd.DataFrame({"language": list("abcd"), "parity": parity, "bracketed": True})
    for column in ("compression", "bytes_per_parameter"):
        best = 3 * parity**0.5
        languages[[column, f"{column}_low", f"{column}_high"]] = np.outer(best, np.exp([0, -0.6, 0.6]))
    design = Evidence(Fits(pd.DataFrame(), pd.DataFrame(), [], [], []), "a", pd.DataFrame(), Estimate(), [])
    for claim in parity_claims(design, languages):  # a difference between two means of two is as sure as one point
        assert (claim.estimate, claim.low, claim.high) == pytest.approx((0.5, -0.1, 1.1))


# Inference


def inference_claims(greedy, sage, renyi, spread=0.001, words=500, **options):
    builders, methods = (
        ["bpe", "wordpiece", "unigram", "sage"],
        ["longest-prefix", "least-tokens", "merges", "likelihood"],
    )

    def record_of(spec, labels):
        builder, method = labels.builder, labels.method
        efficiency = 0.4 + 0.02 * builders.index(builder) + 0.005 * methods.index(method.removesuffix("-right"))
        if spec.kind == "run":
            return model(2.5 + renyi * efficiency + spread * (-1) ** builders.index(builder))
        change = sage if builder == "sage" else greedy if method == "longest-prefix" and not labels.own else 0
        draws = [0.7 + change + spread * noise(builder, method, number) for number in range(201)]
        scores = {"renyi_efficiency": dict.fromkeys(["estimate", "low", "high"], efficiency)}
        paired = dict.fromkeys(["bytes_per_token", "morphology_f1"], draws)
        return {
            "size": spec.vocabulary.size,
            "method": method,
            "scores": scores,
            "draws": paired,
            "morphology_words": words,
        }

    return claims_of("inference", {"corpora": ["wikipedia-en"], "methods": methods}, record_of, **options)


@pytest.mark.parametrize(
    ("truth", "verdict"),
    [((0, 0.1, -1), SUPPORTED), ((-0.1, -0.1, 1), CONTRADICTED), ((0, 0.1, -1, 0.2), INCONCLUSIVE)],
)
def test_inference_follows_what_is_planted(truth, verdict):
    claims = inference_claims(*truth)
    assert [claim.verdict for claim in claims] == [verdict] * 5
    assert [claim.kind for claim in claims] == ["paper"] * 4 + ["open question"]
    assert all("at 8,192" in claim.trend for claim in claims[:4])


def test_inference_needs_words_documents_and_scores():
    claims = inference_claims(0, 0.1, -1, words=30, books=3)
    assert [claim.verdict for claim in claims] == [INCONCLUSIVE] * 5
    assert ["30 words" in claim.reason for claim in claims] == [False, True, True, True, False]
    assert [claim.verdict for claim in claims_of("inference", {}, lambda *_: None)] == [NOT_MEASURED] * 5


# Optimal


def optimal_claims(lead, gap, spread=0.0, lacking=(), by_rung=(1, 1), **options):
    def record_of(spec, labels):
        share = 1 - lead * (labels.builder == "optimal")
        if labels.size in lacking:
            return None
        if spec.kind == "run":
            bpb = 2.5 * share ** by_rung[labels.level] + spread * (-1) ** spec.seed * (share != 1)
            return model(bpb, flops=spec.steps)
        if spec.kind == "vocabulary":
            return {"size": labels.size, "lower_bound": 1e6 * share / (1 + gap)}
        groups = [1000 * share * (1 + spread * (-1) ** number * (share != 1)) for number in range(12)]
        counts = dict.fromkeys(["held_out", "other_domain"], dict.fromkeys(["all", "rare", "unseen"], groups))
        return {"tokens": 1e6 * share, "own_tokens": 1e6, "whole_word_share": 1.5 - share, **counts}

    settings = {"evaluate": {"corpora": "wikipedia-fr"}, "models": {"ladder": [{"steps": 900}] * (len(by_rung) - 1)}}
    return claims_of("optimal", settings, record_of, **options)


@pytest.mark.parametrize(("by_rung", "reason"), [((1,), "two budgets"), ((1, 0), "depends on the budget")])
def test_a_better_vocabulary_must_train_a_better_model_at_two_budgets(by_rung, reason):
    claim = named(optimal_claims(0.02, 0.001, by_rung=by_rung), "better model")
    assert (claim.verdict, reason in claim.reason) == (INCONCLUSIVE, True)


@pytest.mark.parametrize(("lead", "gap", "verdict"), [(0.02, 0.001, SUPPORTED), (-0.02, 0.03, CONTRADICTED)])
def test_optimal_follows_what_is_planted(lead, gap, verdict):
    claims = optimal_claims(lead, gap)
    assert [claim.verdict for claim in claims] == [verdict] * 9
    assert [claim.kind for claim in claims] == ["paper"] + ["open question"] * 8


@pytest.mark.parametrize("fault", [{"spread": 0.3}, {"books": 3}])
def test_optimal_leaves_open_what_rests_on_noisy_or_narrow_test_text(fault):
    claims = optimal_claims(0.02, 0.001, **fault)
    assert [claim.verdict for claim in claims] == [SUPPORTED] * 3 + [INCONCLUSIVE] * 4 + [SUPPORTED, INCONCLUSIVE]


def test_optimal_does_not_judge_the_worst_size_from_some_sizes_nor_anything_from_none():
    assert named(optimal_claims(0.02, 0.001, lacking=[2048]), "worst size").verdict == INCONCLUSIVE
    assert [claim.verdict for claim in optimal_claims(0.02, 0.001, lacking=[1024, 2048, 8192])] == [NOT_MEASURED] * 9


# What one study has, every study has

REPEATS = {
    "ladder": [{"scale": 3, "steps": 2000}],
    "other_corpora": ["wikipedia-fr"],
    "other_recipes": {"muon": {"optimizer": "muon", "rungs": 1}},
}


def by_block(spec, labels):
    """Every arm but the baseline gains 0.1, twice that on the upper rung, and thrice under the other recipe."""
    if spec.kind != "run":
        return None
    gain = 0.1 * (1 + labels.level + 2 * bool(labels.recipe)) * (labels.arm not in ("bytes", "bpe", "bpe@merges"))
    return model(2.5 - gain + 0.001 * noise(labels.arm, spec.seed))


@pytest.mark.parametrize(
    ("study", "settings", "table"),
    [
        (
            "compare",
            {"arms": {"bytes": {}, "pooled": {"pooling": {}}}, "expect": {"pooled": "better"}, **REPEATS},
            "effects",
        ),
        ("optimal", {"models": REPEATS}, "blocks"),
        ("inference", {"models": {"seeds": [0, 1, 2], **REPEATS}}, "blocks"),
    ],
)
def test_a_design_is_repeated_on_rungs_corpora_and_recipes_and_compared_within_each(study, settings, table):
    effects = findings_of(study, settings, by_block).tables[table]
    assert effects.groupby("block").estimate.mean().to_dict() == pytest.approx(
        {"wikipedia-en": -0.1, "wikipedia-en@level-1": -0.2, "wikipedia-fr": -0.1, "wikipedia-en@muon": -0.3}, abs=0.005
    )


def test_the_simulation_takes_a_grid_and_rests_its_verdicts_on_the_first_point():
    def record_of(spec, labels):
        return planted(AS_IN_THE_PAPER if labels.grid["weight_decay"] == 0.1 else OPPOSITE)(spec, labels)

    findings = findings_of("simulation", FOUR_SEEDS | {"grid": {"weight_decay": [0.1, 0.2]}}, record_of)
    assert named(findings.claims, "H2").verdict == SUPPORTED
    assert list(findings.tables["blocks"].query("arm == 'pooling'").estimate) == pytest.approx([-0.05, 0.05], abs=0.002)
