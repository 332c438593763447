"""Later rounds, given records with a known answer."""

import math

from samples import lay_out_tiny

from bytelab.config.loading import load_config
from bytelab.pipeline.project import Project
from bytelab.report.page import Section, render


def record(project, spec, **facts):
    with project.store.building(spec) as (_, content):
        content |= facts


def test_an_unbracketed_curve_gets_sizes_on_its_open_side_until_it_is_bracketed(here):
    lay_out_tiny(here)
    settings = "{rates: [2], subword_budgets: [], languages: null, extensions: 5, bytes_per_parameter: 1e4, "
    settings += "budgets: [2e9], scales: [0.25, 0.5, 0.75, 1, 1.5, 2, 2.5]}"
    (here / "grid.yaml").write_text(f"extends: tiny.yaml\nstudies: {{scaling: {settings}}}")
    project, widths = Project(load_config("grid.yaml")), []
    for number in range(6):
        runs = [entry.spec for entry in project.rounds("scaling")[number] if entry.labels["role"] == "grid"]
        widths.append([run.model.width for run in runs])
        for run in runs:
            record(
                project, run, status="done", bytes=1e6 / run.model.width, bpb=2 + math.log(run.model.width / 20) ** 2
            )
    assert widths == [[4, 8, 12], [16], [24], [], [], []]


def test_the_sweep_picks_the_least_mean_loss_and_one_diverged_seed_rules_a_rate_out(here):
    lay_out_tiny(here)
    (here / "sweep.yaml").write_text(
        "extends: tiny.yaml\nstudies: {simulation: {sweep: {rates: [0.1, 0.2, 0.3], seeds: [8, 9]}}}"
    )
    project = Project(load_config("sweep.yaml"))
    losses = {0.1: (2.0, 3.0), 0.2: (2.4, 2.4), 0.3: (1.0, None)}
    for entry in project.rounds("simulation")[0]:
        record(project, entry.spec, tune_bpb=losses[entry.spec.optimizer.learning_rate][entry.spec.seed - 8])
    assert {entry.spec.optimizer.learning_rate for entry in project.rounds("simulation")[1][:-1]} == {0.2}


def test_users_text_stays_text_on_the_page():
    markup = "<script>alert(1)</script>"
    summary = {"missing": 0, "claims": [], "notes": [markup], "provenance": [markup]}
    page = render(markup, 0.01, [Section("study", markup, summary, [], [])], [])
    assert "<script>" not in page
    assert page.count("&lt;script&gt;") == 5
