"""Later rounds, given records with a known answer."""

import json
import math
from collections import Counter

import pytest
import torch
from samples import built, bytelab, documents, latent_at, lay_out_tiny

from bytelab import build_vocabulary, save_vocabulary
from bytelab.config.identity import closure, describe, dump, restore
from bytelab.config.loading import from_mapping, load_config
from bytelab.config.specs import Optimizer
from bytelab.families.family import family_label, total_parameters
from bytelab.model.counts import trunk_parameters
from bytelab.model.layers import Llama
from bytelab.pipeline.project import Project
from bytelab.studies.findings import Result
from bytelab.studies.simulation.claims import CLAIMS
from bytelab.studies.simulation.forms import paper_arms
from bytelab.train.workload import expected_bytes, last_step, workload_of


def record(project, spec, **facts):
    with project.store.building(project.planner.evaluation(spec)) as (folder, _):
        (folder / "run.json").write_text(
            json.dumps({"status": "done" if facts.get("tune_bpb", 1) else "diverged"} | facts)
        )


def test_an_unbracketed_curve_gets_sizes_on_its_open_side_until_it_is_bracketed(here):
    lay_out_tiny(here)
    settings = "{patches: {entropy: 2}, subword_budgets: [], languages: null, extensions: 5, plain_bytes: false, "
    settings += "budgets: [2e9], ladder: {scale: [0.25, 0.5, 0.75, 1, 1.5, 2, 2.5], bytes_per_parameter: 1e4}}"
    (here / "grid.yaml").write_text(f"extends: tiny.yaml\nstudies: {{scaling: {settings}}}")
    project, widths = Project(load_config("grid.yaml")), []
    for number in range(6):
        runs = [entry.spec for entry in project.rounds("scaling")[number] if entry.labels.role == "grid"]
        widths.append([run.model.width for run in runs])
        for run in runs:
            record(
                project, run, status="done", bytes=1e6 / run.model.width, bpb=2 + math.log(run.model.width / 20) ** 2
            )
    assert widths == [[4, 8, 12], [16], [24], [], [], []]


@pytest.mark.parametrize("best", [1, 2, 3, 4, 5])
def test_a_wide_curve_ends_with_a_run_at_its_minimum(here, best):
    def project_of(keys):
        settings = "patches: {entropy: 2}, subword_budgets: [], languages: null, plain_bytes: false, budgets: [2e9], "
        settings += "extensions: 3, ladder: {scale: [0.25, 0.5, 0.75, 1, 1.5, 2, 2.5], bytes_per_parameter: 60}"
        (here / "grid.yaml").write_text(f"extends: tiny.yaml\nstudies: {{scaling: {{{settings}, {keys}}}}}")
        return Project(load_config("grid.yaml"))

    def runs_in(project, number):
        return [entry.spec for entry in project.rounds("scaling")[number] if entry.labels.role == "grid"]

    def read(run):  # more than the plan expects, as when a tokenizer's rate was guessed too low
        return 2 * expected_bytes(run, workload_of(run, 2))

    lay_out_tiny(here)
    wanted = runs_in(project_of("sizes_per_curve: 7"), 0)[best]
    project, trained = project_of("span: 30"), []
    for number in range(4):
        for run in runs_in(project, number):
            record(project, run, bytes=read(run), bpb=2 + math.log(read(run) / read(wanted)) ** 2)
            trained.append(run)
    assert len(runs_in(project, 0)) == 3
    assert trained.count(wanted) == 1 and len(trained) <= 5


def test_the_sweep_picks_the_least_mean_loss_and_one_diverged_seed_rules_a_rate_out(here):
    lay_out_tiny(here)
    (here / "sweep.yaml").write_text(
        "extends: tiny.yaml\nstudies: {simulation: {sweep: {rates: [0.1, 0.2, 0.3], seeds: [8, 9]}}}"
    )
    project = Project(load_config("sweep.yaml"))
    losses = {0.1: (2.0, 3.0), 0.2: (2.4, 2.4), 0.3: (1.0, None)}
    for entry in project.rounds("simulation")[0]:
        record(project, entry.spec, tune_bpb=losses[entry.spec.optimizer.learning_rate][entry.spec.seed - 8])
    assert {e.spec.optimizer.learning_rate for e in project.rounds("simulation")[1] if e.spec.kind == "run"} == {0.2}


def test_scaling_repeats_the_smaller_budgets_trains_plain_bytes_at_each_and_carries_its_rate(here):
    lay_out_tiny(here)
    settings = "budgets: [2e8, 2e9], seeds: [3, 4], seeds_up_to: 2e8, languages: null, learning_rate: 0.01, "
    settings += "rate_rule: {from_width: 8, from_steps: 100, width: -1, steps: -0.5}"
    (here / "grid.yaml").write_text(f"extends: tiny.yaml\nstudies: {{scaling: {{{settings}}}}}")
    runs = [e.spec for e in Project(load_config("grid.yaml")).rounds("scaling")[0] if e.labels.role == "grid"]
    plain = [run for run in runs if family_label(run) == "byte"]
    for each in (runs, plain):
        assert {(run.budget_flops, run.seed) for run in each} == {(2e8, 3), (2e8, 4), (2e9, 3)}
    expected = [0.01 * 8 / run.model.width * (100 / workload_of(run).steps) ** 0.5 for run in plain]
    assert [run.optimizer.learning_rate for run in plain] == pytest.approx(expected, rel=0.005)


def planned(here, settings):
    lay_out_tiny(here)
    (here / "mine.yaml").write_text(f"extends: tiny.yaml\nstudies: {{simulation: {{other_corpora: [], {settings}}}}}")
    return Project(load_config("mine.yaml"))


def test_each_recipe_and_main_arm_is_tuned_alike_and_a_rule_carries_the_rates(here):
    project = planned(
        here,
        "sweep: {rates: [0.1, 0.2, 0.4]}, own_rates: ngrams, rate_rule: {width: -1, steps: -0.5}, "
        "other_recipes: {m: {optimizer: muon, rate_rule: {batch: 1}}}, "
        "ladder: [{scale: 2, steps: 48, batch_rows: 12, seeds: [4, 5, 6], arms: [ngrams]}]",
    )
    best, sweep = {("adamw", "bytes"): 0.2, ("adamw", "ngrams"): 0.4}, project.rounds("simulation")[0]
    assert Counter((e.spec.optimizer.name, e.labels.arm, e.labels.level) for e in sweep) == {
        ("adamw", "bytes", 0): 3, ("adamw", "subwords", 0): 3, ("adamw", "ngrams", 0): 3, ("muon", "bytes", 0): 3,
    }  # fmt: skip
    for entry in sweep:
        optimizer = entry.spec.optimizer
        record(
            project,
            entry.spec,
            tune_bpb=3 - (optimizer.learning_rate == best.get((optimizer.name, entry.labels.arm), 0.1)),
        )
    entries = project.rounds("simulation")[1]
    rates = {
        (e.labels.role, e.labels.level): e.spec.optimizer.learning_rate for e in entries if e.labels.arm == "ngrams"
    }
    assert rates == {
        ("arm", 0): 0.2,
        ("own rate", 0): 0.4,
        ("arm", 1): 0.05,
        ("other recipe", 0): 0.1,
        ("other recipe", 1): 0.3,
    }
    upper = {(e.labels.arm, e.spec.seed) for e in entries if e.spec.kind == "run" and e.labels.level}
    assert upper == {(arm, seed) for arm in ("bytes", "ngrams") for seed in (4, 5, 6)}


def test_a_published_tokenizer_is_read_first_and_then_sizes_the_anchor_and_the_head(here):
    save_vocabulary(build_vocabulary(documents(seed=5), "bpe", 333), here / "theirs.json")
    project = planned(
        here, "sweep: null, subwords: theirs.json, arms: {end-bias: {end_flags: {boundaries: theirs.json}}}"
    )
    (vocabulary,), _ = project.rounds("simulation")
    built(vocabulary.spec, project.store)
    runs = {e.labels.arm: e.spec for e in project.rounds("simulation")[1] if e.labels.role == "arm"}
    assert runs["subwords"].model.symbols == 333
    trained = restore(dump([runs["predict-subword"]]), runs["predict-subword"].id)  # as a job gets it
    assert built(trained, project.store)["total_parameters"] - total_parameters(trained.model) == 333 * 16


def test_the_paper_preset_holds_the_papers_table(here):
    models = json.loads(bytelab("plan", "paper", "--json").stdout)["studies"]["simulation"]["models"]
    assert 1_747_060_736 in [model["total_parameters"] for model in models]
    entries = Project(load_config("paper")).rounds("simulation")[-1]
    large, small, _ = (
        e.spec
        for e in entries
        if (e.labels.role, e.labels.arm, e.labels.seed, e.labels.corpus) == ("arm", "pooling", 0, "fineweb-en")
    )
    with torch.device("meta"):
        assert sum(weight.numel() for weight in Llama(large.model).parameters()) == 1_747_060_736
    assert large.optimizer == Optimizer(
        3e-4, 0.1, 2000 / 100_000, 10_000 / 100_000, "adamw", (0.9, 0.95), None, schedule="cosine"
    )
    assert (large.steps, large.batch_rows, large.context_bytes) == (100_000, 128, 8192)
    assert [last_step(run.interventions[0].until, run.steps) for run in (large, small)] == [50_000, 20_000]


@pytest.mark.parametrize("preset", ["gpu", "paper"])
def test_every_width_of_a_gpu_preset_is_a_multiple_of_eight(preset, here):
    config = load_config(preset)
    project, scaling = Project(config), config.studies.scaling
    specs = closure(e.spec for study in config.study_names for entries in project.rounds(study) for e in entries)
    models = [spec.model for spec in specs if spec.kind == "run"]
    models += [
        latent_at(scale, config.training.width_per_scale, scaling.local, 8) for scale in scaling.ladder.scale
    ]  # may be added
    stacks = models + [model.local for model in models if model.local]
    assert {stack.width / stack.heads % 8 for stack in stacks} == {0}


@pytest.mark.parametrize("preset", ["quick", "cpu", "reference", "gpu", "paper"])
def test_every_preset_has_each_of_the_papers_forms_at_its_bytes_per_parameter(preset, here):
    entries = [e for e in Project(load_config(preset)).rounds("simulation")[-1] if e.labels.role == "arm"]
    results = [Result("run", e.spec.id, e.labels, {"spec": describe(e.spec)}) for e in entries]
    assert paper_arms(results).keys() == {form for form, *_ in CLAIMS}
    run = entries[0].spec
    assert run.steps * run.batch_rows * run.context_bytes / trunk_parameters(run.model) == pytest.approx(60, rel=0.02)


def test_the_reference_needs_only_public_repositories_and_takes_the_lexical_decisions_if_they_are_there(here):
    def specs():
        project = Project(load_config("reference"))
        return closure(e.spec for study in project.config.study_names for each in project.rounds(study) for e in each)

    before = specs()
    downloads = [spec for spec in before if spec.kind == "download"]
    assert {spec.source for spec in downloads} == {"git"}
    assert '"path"' not in json.dumps(dump(before))
    (here / "data").mkdir()
    (here / "data/lexical-decision.csv").write_text("spelling,lexicality,rt,accuracy\n")
    assert {spec.kind for spec in set(specs()) - set(before)} == {"score"}


def test_a_comparison_carries_its_rates_up_a_ladder_and_an_arm_may_opt_out_of_the_sweep_or_set_its_own_equal(here):
    arms = {
        "a": {},
        "b": {"sweep": None, "learning_rate": 0.007, "batch_rows": 8, "equal": "steps"},
        "c": {"pooling": {}, "rate_of": "a"},
    }
    design = {
        "arms": arms,
        "steps": 99,
        "equal": "flops",
        "seeds": 0,
        "scale": 2,
        "sweep": {"rates": [0.1, 0.2], "seeds": 9},
        "rate_rule": {"width": -1},
    }
    project = Project(from_mapping({"name": "a", "studies": {"compare": design | {"ladder": [{"scale": 4}]}}}))
    sweep, _ = project.rounds("compare")
    assert [entry.point for entry in sweep] == ["a@sweep-0.1", "a@sweep-0.2"]
    for entry in sweep:
        record(project, entry.spec, tune_bpb=3 - entry.spec.optimizer.learning_rate)
    runs = {entry.point: entry.spec for entry in project.rounds("compare")[1]}
    rates = {"a": 0.2, "b": 0.007, "c": 0.2, "a@level-1": 0.1, "b@level-1": 0.0035, "c@level-1": 0.1}
    assert {name: run.optimizer.learning_rate for name, run in runs.items()} == rates
    assert runs["b"].steps == runs["a"].steps
