"""The committed reference results."""

import json
import re
import shutil

import pandas as pd
import pytest
from samples import ROOT, bytelab, tables_in

from bytelab.config.loading import from_mapping, load_config
from bytelab.pipeline.layout import Layout
from bytelab.pipeline.project import Project
from bytelab.pipeline.records import restore
from bytelab.pipeline.results import read_results

REFERENCE, UPPER_RUNGS = ROOT / "results/reference", ROOT / "results/upper_rungs"
UPPER_HEADING = "## At 790k parameters and beyond"


def texts_in(value):
    """Its strings, apart from those that bytelab itself words."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        yield from (text for item in value for text in texts_in(item))
    elif isinstance(value, dict):
        yield from texts_in([own for key, own in value.items() if key not in ("learned_from", "split", "options_json")])


@pytest.mark.slow
@pytest.mark.parametrize("folder", [REFERENCE, UPPER_RUNGS], ids=lambda folder: folder.name)
def test_every_table_and_figure_follows_from_the_records(folder, tmp_path):
    copy = tmp_path / folder.name
    shutil.copytree(folder, copy, ignore=shutil.ignore_patterns("*.csv", "*.svg", "*.pdf", "summary.json"))
    bytelab("report", copy, cwd=tmp_path)
    assert list(tables_in(copy)) == list(tables_in(folder)) != []
    for name in tables_in(copy):
        rebuilt, committed = (pd.read_csv(root / name) for root in (copy, folder))
        is_fitted = pd.Series(name == "scaling/tables/laws.csv", committed.index)
        if name == "claims.csv":
            is_fitted = committed.study == "scaling"
        for rows, tolerance in ((is_fitted, 1e-2), (~is_fitted, 1e-6)):  # Law II's optimiser rounds by machine
            pd.testing.assert_frame_equal(rebuilt[rows], committed[rows], rtol=tolerance, obj=name)
    rebuilt, committed = ({p.relative_to(root) for p in root.glob("*/figures/*.pdf")} for root in (copy, folder))
    assert rebuilt == committed
    if folder == UPPER_RUNGS:  # at 98k, and not at 790k
        assert "some baselines are at chance" in (copy / "simulation/figures/evaluation.svg").read_text()


def test_the_example_names_the_runs_of_the_upper_rungs(here):
    project, layout = Project(load_config(ROOT / "examples/upper_rungs.yaml")), Layout(UPPER_RUNGS)
    restore(layout, project.store)
    runs = [entry.spec for each in project.rounds("simulation") for entry in each if entry.spec.kind == "run"]
    assert len(runs) == 102 and all(map(project.planner.outcome, runs))


@pytest.mark.slow
@pytest.mark.parametrize("study", ["simulation", "scaling", "inference", "optimal"])  # others' steps depend on the text
def test_a_studys_config_names_its_runs(study, here):
    """Fails when a change to a default or to an id would orphan them."""
    layout = Layout(REFERENCE)
    project = Project(from_mapping({"name": "a", "extends": str(layout.config_of(study)), "studies": [study]}))
    assert restore(layout, project.store) > 0
    runs = [entry.spec for _, entry in project.plan().studies[study].entries if entry.spec.kind == "run"]
    losses = {outcome["bpb"] for run in runs if (outcome := project.planner.outcome(run))}
    kept = (each for each in read_results(layout, study) if each.kind == "run" and each.labels.role != "entropy model")
    assert {each.record["bpb"] for each in kept} <= losses


def test_no_study_lacks_a_record():
    layout = Layout(REFERENCE)
    studies = load_config(layout.config).study_names
    assert {path.parent.name for path in REFERENCE.glob("*/summary.json")} == set(studies)
    assert [each.path for study in studies for each in read_results(layout, study) if each.record is None] == []


def test_the_opening_cautions_first_about_the_main_result():
    first, second, *_ = json.loads(Layout(REFERENCE).summary("simulation").read_text())["notes"]
    assert "98k parameters" in first and "loses to counting" in first
    assert "under the recipe “plain”" in second


def test_they_are_small_and_hold_no_corpus_text():
    manual = "".join(page.read_text() for page in ROOT.glob("docs/*.md"))
    shown = [path for path in REFERENCE.rglob("*.svg") if str(path.relative_to(ROOT)) in manual]
    kept = [path for path in REFERENCE.rglob("*.*") if path.suffix not in (".html", ".tex", ".svg")]
    assert sum(path.stat().st_size for path in kept + shown) < 10e6
    records = [*REFERENCE.glob("*/records.jsonl"), *UPPER_RUNGS.glob("*/records.jsonl")]
    lines = [line for path in records for line in path.read_text().splitlines()]
    phrases = {text for line in lines for text in texts_in(json.loads(line)) if len(text.split()) > 4}
    assert lines and phrases <= {load_config("reference").studies.simulation.sentence}


def is_a_row(cell, table):
    """Whether the cell's numbers are the rounded estimate and interval of some row."""
    numbers = re.findall(r"-?\d+\.\d+", cell.replace("−", "-"))
    rounding = 0.51 * 10 ** -len(numbers[0].split(".")[1])
    rows = table[["estimate", "low", "high"]].to_numpy(float)[:, : len(numbers)] * (100 if "%" in cell else 1)
    return any(list(row) == pytest.approx(list(map(float, numbers)), abs=rounding) for row in rows)


def check_verdicts(page, claims):
    quoted = re.findall(r"\| ([^|]+) \| (supported|contradicted|inconclusive) \|", page)
    assert len(quoted) >= 4
    assert [cell for cell, verdict in quoted if not is_a_row(cell, claims[claims.verdict == verdict])] == []


def test_the_readmes_claims_are_rows_of_the_table():
    check_verdicts((ROOT / "README.md").read_text(), pd.read_csv(ROOT / "docs/quick/claims.csv"))


def findings_in(page):
    if page == "README":
        return (ROOT / "README.md").read_text().partition("## Findings")[2].partition("###")[0]
    return (ROOT / "docs" / f"{page}.md").read_text().partition("## Findings")[2].partition(UPPER_HEADING)[0]


@pytest.mark.parametrize("study", ["simulation", "scaling", "inference"])
def test_the_manuals_verdicts_are_rows_of_the_table(study):
    claims = pd.read_csv(REFERENCE / "claims.csv")
    check_verdicts(findings_in(study), claims[claims.study == study])


def check_intervals(text, paths):
    rows = pd.concat(map(pd.read_csv, paths))
    rows = pd.concat([rows, rows[["paid", "paid_low", "paid_high"]].set_axis(["estimate", "low", "high"], axis=1)])
    intervals = re.findall(r"−?[\d.]+%?\s\(−?[\d.]+\sto\s−?[\d.]+\)", text)
    assert len(intervals) >= 5 and [each for each in intervals if not is_a_row(each, rows)] == []


@pytest.mark.parametrize("page", ["simulation", "scaling", "inference", "optimal", "compare", "README"])
def test_the_manuals_intervals_are_rows_of_the_tables(page):
    paths = [REFERENCE / "claims.csv", *REFERENCE.glob(f"{page.removeprefix('README')}*/tables/*.csv")]
    check_intervals(findings_in(page), paths + list(UPPER_RUNGS.rglob("*.csv")) * (page == "README"))


def test_the_manuals_upper_rungs_are_rows_of_their_tables():
    text = (ROOT / "docs/simulation.md").read_text().partition(UPPER_HEADING)[2]
    check_verdicts(text, pd.read_csv(UPPER_RUNGS / "claims.csv"))
    check_intervals(text, UPPER_RUNGS.rglob("*.csv"))


@pytest.mark.parametrize(("number", "runs"), [(0, 30), (1, 15)])  # with those that tune, and the ablation's placebo
def test_the_readmes_configs_plan(number, runs, here):
    configs = re.findall(r"```yaml\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    (here / "mine.yaml").write_text(configs[number])
    (here / "examples").symlink_to(ROOT / "examples")
    assert json.loads(bytelab("plan", "mine.yaml", "--json").stdout)["runs"] == runs
