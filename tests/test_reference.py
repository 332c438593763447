"""The committed reference results."""

import json
import re
import shutil

import pandas as pd
import pytest
from samples import ROOT, bytelab, tables_in

from bytelab.config.loading import load_config
from bytelab.pipeline.layout import Layout
from bytelab.pipeline.project import Project
from bytelab.pipeline.results import analyse, read_results, restore

REFERENCE = ROOT / "results" / "reference"


def texts_in(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            yield from texts_in(item)


def test_every_table_and_figure_follows_from_the_records(tmp_path):
    copy = tmp_path / "reference"
    shutil.copytree(REFERENCE, copy, ignore=shutil.ignore_patterns("*.csv", "*.svg", "*.pdf", "summary.json"))
    bytelab("report", copy, cwd=tmp_path)
    assert list(tables_in(copy)) == list(tables_in(REFERENCE)) != []
    for name in tables_in(copy):
        tolerance = 1e-2 if name.startswith(("scaling", "claims")) else 1e-6  # optimisers round by machine
        pd.testing.assert_frame_equal(pd.read_csv(copy / name), pd.read_csv(REFERENCE / name), rtol=tolerance, obj=name)
    rebuilt, committed = ({p.relative_to(root) for p in root.glob("*/figures/*")} for root in (copy, REFERENCE))
    assert rebuilt == committed


def test_the_records_are_those_of_the_committed_config_and_none_is_missing():
    config = load_config(REFERENCE / "config.json")
    runs = pd.read_csv(REFERENCE / "runs.csv")
    assert list(runs.study.unique()) == config.study_names == ["simulation", "scaling", "inference", "optimal"]
    assert all(json.loads(path.read_text())["missing"] == 0 for path in REFERENCE.glob("*/summary.json"))
    assert runs.query("role == 'arm'").groupby(["corpus", "level", "arm"]).seed.nunique().min() >= 5


def test_they_are_small_and_hold_no_corpus_text():
    assert sum(path.stat().st_size for path in REFERENCE.rglob("*.*") if path.suffix != ".html") < 10e6
    lines = [line for path in REFERENCE.glob("*/records.jsonl") for line in path.read_text().splitlines()]
    phrases = {text for line in lines for text in texts_in(json.loads(line)) if len(text.split()) > 4}
    assert phrases <= {
        load_config(REFERENCE / "config.json").studies.simulation.sentence,
        "training bytes over max_train_bytes dropped",
        "held-out passages dropped as copies from another split",
    }


def is_a_row(cell, table):
    """Whether the cell's numbers are the rounded estimate and interval of some row."""
    numbers = re.findall(r"-?\d+\.\d+", cell.replace("−", "-"))
    rounding = 0.51 * 10 ** -len(numbers[0].split(".")[1])
    rows = table[["estimate", "low", "high"]].to_numpy(float)[:, : len(numbers)]
    return any(list(row) == pytest.approx(list(map(float, numbers)), abs=rounding) for row in rows)


def check_verdicts(page, claims):
    quoted = re.findall(r"\| ([^|]+) \| (supported|contradicted|inconclusive) \|", page)
    assert len(quoted) >= 6
    assert [cell for cell, verdict in quoted if not is_a_row(cell, claims[claims.verdict == verdict])] == []


def test_the_readmes_claims_are_rows_of_the_table():
    check_verdicts((ROOT / "README.md").read_text(), pd.read_csv(ROOT / "docs/quick/claims.csv"))


def test_the_simulations_findings_follow_from_the_pending_records(tmp_path):
    layout = Layout(shutil.copytree(ROOT / "results/pending/gpu-rung", tmp_path / "copy"))
    analyse(layout, "simulation")
    claims = pd.DataFrame(json.loads(layout.summary("simulation").read_text())["claims"])
    findings = (ROOT / "docs/simulation.md").read_text().partition("## Findings")[2]
    check_verdicts(findings, claims)
    tables = [pd.read_csv(path) for path in layout.tables("simulation").glob("*.csv")]
    rows = pd.concat([claims, *(each.rename(columns={"per_tenfold_flops": "estimate"}) for each in tables)])
    intervals = re.findall(r"−?[\d.]+\s\(−?[\d.]+\sto\s−?[\d.]+\)", findings)
    assert len(intervals) > 20 and [each for each in intervals if not is_a_row(each, rows)] == []


def test_the_readmes_config_plans(here):
    (here / "mine.yaml").write_text(re.findall(r"```yaml\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[0])
    assert json.loads(bytelab("plan", "mine.yaml", "--json").stdout)["runs"] == 9


def test_the_pending_records_are_runs_of_the_reference_preset(here):
    """Fails when a change to the preset or to an id would orphan them."""
    pending = Layout(ROOT / "results" / "pending")
    config = load_config(pending.config)
    assert config == load_config("reference")
    assert restore(pending) > 0
    project = Project(config)
    for study in config.study_names:
        planned = {entry.spec.id for entries in project.rounds(study) for entry in entries}
        assert {each.id for each in read_results(pending, study) if each.kind == "run" and each.record} <= planned
