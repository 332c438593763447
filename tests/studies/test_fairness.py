"""What a comparison does when the config sets nothing, on planted records."""

import json
import math

import pandas as pd
import pytest
from planted import INCONCLUSIVE, PASSAGES, SUPPORTED, findings_of, model, noise
from samples import ROOT

from bytelab.config.loading import from_mapping
from bytelab.model.counts import trunk_parameters
from bytelab.pipeline.project import Project
from bytelab.plot.style import save
from bytelab.studies.catalog import study_named
from bytelab.studies.design.rates import search
from bytelab.studies.labels import PLACEBO
from bytelab.train.workload import expected_bytes, workload_of

BPE = {"tokenizer": {"builder": "bpe", "size": 1024}}
ARMS = {"bytes": {}, "bpe": BPE}
SCALES = [1, 1.5, 2, 3]
TARGET = {"shape": {"width": 128, "layers": 5, "heads": 4}}
pytestmark = pytest.mark.usefixtures("here")


def project_of(**settings):
    return Project(from_mapping({"name": "a", "studies": {"compare": settings}}))


def runs_of(project):
    return {e.point: e.spec for e in project.rounds("compare")[-1] if e.labels.role == "arm" and e.spec.seed == 0}


def tune(project, best_of):
    """Plants a loss with one minimum for each trial, round after round. Gives the trials."""
    tried = []
    while due := next(
        filter(
            None,
            ([e for e in each if e.labels.role == "sweep" and e not in tried] for each in project.rounds("compare")),
        ),
        [],
    ):
        for entry in due:
            loss = 2 + math.log(entry.spec.optimizer.learning_rate / best_of(entry)) ** 2
            with project.store.building(project.planner.evaluation(entry.spec)) as (folder, _):
                (folder / "run.json").write_text(json.dumps({"status": "done", "tune_bpb": loss}))
        tried += due
    return tried


@pytest.mark.parametrize("best", [1e-5, 0.003, 0.008, 0.02, 3])
def test_a_search_ends_with_a_worse_rate_on_each_side_of_the_best(best):
    def loss_at(rate):
        return math.inf if rate > 5 * best else math.log(rate / best) ** 2

    rates = sorted(rate for each in search(0.008, loss_at) for rate in each)
    found = min(rates, key=loss_at)
    assert found / 2 in rates and found * 2 in rates and 0.7 < found / best < 1.42


def test_a_search_waits_for_its_runs_and_does_not_wander_over_a_flat_loss():
    assert len(search(0.008, lambda rate: None)) == len(search(0.008, lambda rate: 2.0)) == 1


def test_every_arm_is_tuned_on_a_seed_that_is_no_evidence_unless_it_is_given_a_rate():
    project = project_of(arms=ARMS | {"given": {"learning_rate": 0.5}}, seeds=[0, 1, 100], equal="bytes")
    tried = tune(project, lambda entry: {"bytes": 0.06, "bpe": 0.001}[entry.labels.arm])
    rates = {name: run.optimizer.learning_rate for name, run in runs_of(project).items()}
    assert rates == {"bytes": 0.064, "bpe": 0.001, "given": 0.5}
    assert {entry.spec.seed for entry in tried} == {101}


def test_the_budget_does_not_depend_on_the_order_of_the_arms_and_is_long_enough():
    arms = ARMS | {"wide": {"scale": 3}, "latent": {"patches": {"stride": 4}}}
    runs = runs_of(project_of(arms=arms))
    assert runs == runs_of(project_of(arms=dict(reversed(arms.items())))) and len(runs) == 8
    wide = runs["wide@equal-bytes"]
    assert 30 <= expected_bytes(wide, workload_of(wide)) / trunk_parameters(wide.model) < 30.1


def test_what_the_config_sets_is_heeded_and_the_report_says_so():
    settings = {"arms": {"bpe": BPE, "bytes": {}}, "steps": 123, "equal": "steps", "learning_rate": 0.01}
    assert {name: run.steps for name, run in runs_of(project_of(**settings)).items()} == {"bpe": 123, "bytes": 123}
    details = " ".join(findings_of("compare", settings, planted({})).details)
    assert all(words in details for words in ("holds steps equal", "123 steps", "gives the learning rates"))
    assert findings_of("compare", {"arms": ARMS}, planted({})).details == []


def test_arms_that_pay_the_same_for_a_byte_are_trained_once():
    assert set(runs_of(project_of(arms={"adamw": BPE, "muon": BPE | {"optimizer": "muon"}}))) == {"adamw", "muon"}


def planted(effects, by_passage=0.0):
    """`effects` are by arm, or by arm and what is equal. The baseline follows a power law."""

    def record_of(spec, labels):
        if spec.kind != "run":
            return None
        rate = 2.6 if spec.segmentation else 1
        workload = workload_of(spec, rate)
        flops, effect = workload.steps * spec.batch_rows * workload.flops.total, effects.get((labels.arm, labels.equal))
        effect = effects.get(labels.arm, 0) if effect is None else effect
        bpb = effect(flops) if callable(effect) else 2.5 + effect
        bpb += 0.001 * noise(labels.arm, labels.level, spec.seed)
        varied = [bpb + by_passage * (-1) ** number * bool(effect) for number in range(PASSAGES)]
        facts = {"parameters": trunk_parameters(spec.model), "bytes": expected_bytes(spec, workload), "flops": flops}
        trunk = workload.steps * spec.batch_rows * workload.flops.trunk
        return model(varied, steps=workload.steps, trunk_flops=trunk, **facts)

    return record_of


@pytest.mark.parametrize(
    ("at_flops", "at_bytes", "verdict"),
    [(-0.1, -0.05, SUPPORTED), (0.1, 0.05, "contradicted"), (0.065, -0.113, INCONCLUSIVE), (-0.1, 0.02, INCONCLUSIVE)],
)
def test_a_verdict_needs_equal_flops_and_equal_bytes(at_flops, at_bytes, verdict):
    effects = {("bpe", "flops"): at_flops, ("bpe", "bytes"): at_bytes}
    findings = findings_of("compare", {"arms": ARMS, "expect": {"bpe": "better"}}, planted(effects))
    (claim,), (sentence,) = findings.claims, findings.answer
    assert claim.verdict == verdict and "at 55k parameters" in claim.claim
    assert ("depends on" in claim.reason) == ("depends on" in sentence) == (verdict == INCONCLUSIVE)
    assert "at equal FLOPs" in sentence and "at equal bytes" in sentence
    table = findings.tables["effects"].set_index("equal").estimate
    assert table.to_dict() == pytest.approx({"flops": at_flops, "bytes": at_bytes}, abs=0.005)
    shares = findings.tables["arms"].groupby("arm").head_share.mean()
    assert (shares["bytes"], shares["bpe"]) == pytest.approx((0.155, 0.455), abs=0.01)


def test_two_like_effects_are_not_said_to_differ_because_one_is_less_precise():
    usual = planted({"bpe": -0.05})

    def record_of(spec, labels):
        is_noisy = (labels.arm, labels.equal) == ("bpe", "bytes") and spec.kind == "run"
        return (planted({"bpe": -0.05 + 0.04 * (spec.seed - 1)}) if is_noisy else usual)(spec, labels)

    (sentence,) = findings_of("compare", {"arms": ARMS}, record_of).answer
    assert sentence.endswith("The two agree, but only one is shown: at equal bytes, it may be zero.")


def test_an_arm_that_differs_under_neither_kind_of_equal_is_not_said_to_differ():
    (sentence,) = findings_of("compare", {"arms": ARMS}, planted({})).answer
    assert "is not shown to differ" in sentence and "at equal FLOPs" in sentence and "at equal bytes" in sentence


@pytest.mark.parametrize("settings", [{"seeds": [0]}, {"seeds": [0, 1]}, {"seeds": [0], "equal": "flops"}])
def test_the_opening_says_once_that_too_few_seeds_leave_a_large_effect_without_a_verdict(settings):
    (sentence,) = findings_of("compare", {"arms": ARMS} | settings, planted({"bpe": -0.3})).answer
    assert sentence.endswith("no verdict: an interval needs 3 paired seeds.") and sentence.count("seeds") == 1


@pytest.mark.parametrize(("constant", "verdict"), [(0.01, SUPPORTED), (-0.02, SUPPORTED), (-0.06, INCONCLUSIVE)])
def test_an_intervention_of_the_users_must_beat_a_constant_input(constant, verdict):
    arms = {"bytes": {}, "mine": {str(ROOT / "examples/byte_dropout.py"): {}}}
    findings = findings_of(
        "compare", {"arms": arms, "expect": {"mine": "better"}}, planted({"mine": -0.05, PLACEBO: constant})
    )
    assert (findings.claims[0].verdict, PLACEBO in findings.claims[0].reason) == (verdict, verdict == INCONCLUSIVE)
    assert any("not sound" in note for note in findings.notes) == (constant < 0)
    assert PLACEBO not in runs_of(project_of(arms={"bytes": {}, "ours": {"pooling": {}}}))


def test_advice_names_the_test_text_where_that_blocks_a_verdict():
    settings = {"arms": ARMS, "equal": "flops", "expect": {"bpe": "better"}}
    (claim,) = findings_of("compare", settings, planted({"bpe": -0.02}, by_passage=0.2)).claims
    assert claim.verdict == INCONCLUSIVE and "more test text" in claim.reason and "seeds would" not in claim.reason


def test_on_a_ladder_steps_and_batch_follow_and_the_rung_below_the_top_checks_the_carried_rate():
    project = project_of(arms={"bytes": {}}, ladder={"scale": [1, 2, 3, 4, 5, 6], "bytes_per_parameter": 60})
    tried = tune(project, lambda entry: 0.016 if entry.labels.level < 2 else 0.001)
    runs = list(runs_of(project).values())
    assert [run.steps * run.batch_rows * 64 / trunk_parameters(run.model) for run in runs] == pytest.approx(
        [60] * 6, rel=0.01
    )
    assert runs[0].batch_rows == runs[1].batch_rows == 16 < runs[2].batch_rows < runs[5].batch_rows
    assert {entry.labels.level for entry in tried} == {0, 1, 4}
    rates = [run.optimizer.learning_rate for run in runs]
    assert rates[:2] == [0.016] * 2 and 0.008 < rates[3] < 0.02 and max(rates[4:]) < 0.0015
    assert project.planner.warnings == []


def test_plan_warns_of_sizes_that_read_too_little_or_share_one_rate():
    project = project_of(arms=ARMS, grid={"scale": [1, 4]}, steps=1000, learning_rate=0.004)
    project.plan()
    assert ["bytes for each parameter" in each for each in project.planner.warnings] == [True, False]
    assert "share one learning rate" in project.planner.warnings[1]


def law(flops):
    return 1.5 + 1.2 * (flops / 1e11) ** -0.2


def on_a_ladder(**settings):
    settings = {"arms": ARMS, "ladder": {"scale": SCALES}, "target": TARGET} | settings
    return findings_of("compare", settings, planted({"bytes": law, "bpe": lambda flops: law(3 * flops)}))


def test_a_ladder_gives_multipliers_a_backtest_prices_and_a_forecast(here):
    findings = on_a_ladder()
    tables = findings.tables
    assert list(tables["multipliers"].estimate) == pytest.approx([3] * 8, rel=0.1)
    assert len(tables["backtest"]) == 2 and set(tables["orderings"].agreement) == {1}
    forecast = tables["forecast"].set_index("equal").loc["flops"]
    assert forecast.low < law(3 * forecast.flops) - law(forecast.flops) < forecast.high < 0
    assert "is forecast to differ" in findings.answer[-1]
    target = tables["target"].drop_duplicates("arm").set_index("arm")
    assert target.training_flops["bytes"] == pytest.approx(6 * 0.99e6 * 30 * 0.99e6, rel=0.15) == forecast.flops
    assert target.cost["bpe"] == pytest.approx(1 / 2.6, rel=0.05)
    assert target.cache_bytes_per_byte["bytes"] == 2 * 2 * 5 * 128
    for name, plot in study_named("compare", project_of(arms=ARMS).config).plots().items():
        if len(tables.get(name, ())):
            save(plot, tables[name], here / name)
    assert {"ladder.pdf", "multipliers.pdf", "effects.pdf"} <= {path.name for path in here.glob("*.pdf")}


def test_a_far_target_is_priced_and_its_forecast_refused_with_the_way_there(here):
    llama = {"hidden_size": 2048, "num_hidden_layers": 16, "num_attention_heads": 32, "num_key_value_heads": 8}
    (here / "config.json").write_text(json.dumps(llama | {"intermediate_size": 8192, "rms_norm_eps": 1e-5}))
    tables = on_a_ladder(target={"shape": "config.json", "bytes": 2e10}, equal="flops").tables
    assert tables["target"].parameters[0] == pytest.approx(973e6, rel=0.001)  # Llama 3.2 1B, without its embedding
    (row,) = tables["forecast"].itertuples()
    assert pd.isna(row.estimate) and "further rungs at the scale" in row.reason and "GPU-hours" in row.reason


def test_a_target_without_a_ladder_is_priced_too():
    tables = on_a_ladder(ladder=[]).tables
    assert len(tables["target"]) == 4 and "needs a ladder of 4 sizes" in tables["forecast"].reason[0]
