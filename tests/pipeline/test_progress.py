"""What the display says of a config while it runs."""

from pathlib import Path
from types import SimpleNamespace

import pytest
from samples import built, documents, write_jsonl

from bytelab.config.loading import from_mapping, load_config
from bytelab.files import write_json
from bytelab.pipeline.pricing import cost_plan
from bytelab.pipeline.progress import Watcher
from bytelab.pipeline.project import Project
from bytelab.pipeline.workflow import Workflow
from bytelab.train import PROGRESS


def test_it_counts_only_what_was_asked_for(here):
    project = Project(load_config("quick"))
    model = "results/quick/simulation/models/pooling/seed-0"
    whole, study, one = (
        Watcher(project, ["--cores", "2", *asked]).progress() for asked in ([], ["simulation"], [model])
    )
    assert [each.name for each in whole.studies] == project.config.study_names
    assert study.studies == [each for each in whole.studies if each.name == "simulation"]
    assert [(each.name, each.runs) for each in one.studies] == [("simulation", 1)]
    assert 0 < one.seconds_left < study.seconds_left / 5 and study.seconds_left < 0.9 * whole.seconds_left


def test_the_steps_before_a_resume_count_as_done_but_not_towards_the_pace(here, monkeypatch):
    monkeypatch.setattr("bytelab.pipeline.duration.usable_cores", lambda: 1)  # so the time left is the work left
    project, asked = Project(load_config("quick")), ["results/quick/simulation/models/pooling/seed-0"]
    (run,) = (spec for spec in project.plan().asked_for(asked) if spec.kind == "run")

    def after_a_day(*steps):
        """The share that is done, and the seconds left for each of the rest, as the run passes those steps."""
        watcher = Watcher(project, asked)
        watcher.started -= 86_400
        for step in steps:
            write_json(project.store.scratch(run) / PROGRESS, {"step": step, "steps": 100, "bpb": None})
            overview = watcher.progress()
        return overview.studies[0].share, overview.seconds_left / (1 - overview.studies[0].share)

    (none, fresh), (some, resumed) = after_a_day(0), after_a_day(90)
    assert none == 0 < some and resumed == pytest.approx(fresh, rel=0.01)
    assert after_a_day(0, 90)[1] < 0.95 * fresh
    assert after_a_day(90, 50)[1] == pytest.approx(fresh, rel=0.01)


def uneven_config(**keys):
    arms = {"short": {"steps": 20_000}, "long": {"steps": 2_000_000}, "middle": {"steps": 100_000}}
    return from_mapping({"name": "a", "studies": {"compare": {"arms": arms, "learning_rate": 0.01, **keys}}})


def test_runs_start_seed_by_seed_and_a_seeds_longest_first(here):
    nothing_forced = SimpleNamespace(forceall=False, forcerun=[], forcetargets=False)
    workflow = Workflow(uneven_config(seeds=[0, 1]), lambda: nothing_forced, False, None)
    names = [f"compare/models/{arm}/seed-{seed}" for seed in (0, 1) for arm in ("long", "middle", "short")]
    jobs = map(workflow.jobs.due, names)
    priorities = [workflow.priority(SimpleNamespace(specs=job.specs, job=job.name)) for job in jobs]
    assert priorities == sorted(set(priorities), reverse=True)


def test_more_cores_do_not_shorten_the_time_left_of_one_long_run(here, monkeypatch):
    def left_on(cores):
        monkeypatch.setattr("bytelab.pipeline.duration.usable_cores", lambda: cores)
        watcher = Watcher(Project(uneven_config(seeds=[0])), [])
        monkeypatch.setattr("time.time", lambda: watcher.started)
        return watcher.progress().seconds_left

    assert left_on(16) == pytest.approx(left_on(2))


@pytest.mark.parametrize(
    ("count", "words", "reason"),
    [
        (1, 80_000, "this is from 1."),
        (20, 4000, "source documents"),
        (200, 60, "a verdict needs 20,000"),
        (40, 2000, ""),
    ],
)
def test_too_little_test_text_for_a_verdict_is_told_once_as_soon_as_the_corpus_is_built(here, count, words, reason):
    write_jsonl(Path("text.jsonl"), documents(count, words=words))
    config = {"name": "a", "corpora": {"mine": {"files": ["text.jsonl"], "language": "en"}}}
    project = Project(from_mapping(config | {"studies": {"compare": {"corpus": "mine", "arms": {"bytes": {}}}}}))
    watcher = Watcher(project, [])
    assert watcher.new_warnings() == []
    built(project.planner.corpora["mine"], project.store)
    warnings = watcher.new_warnings()
    assert [reason in each and each.startswith("corpora/mine: ") for each in warnings] == ([True] if reason else [])
    assert watcher.new_warnings() == [] and set(warnings) <= set(cost_plan(project)["warnings"])


def test_a_scaling_study_is_warned_of_its_main_language_alone(here):
    corpora = {
        name: {"files": [str(write_jsonl(Path(f"{name}.jsonl"), documents(seed=seed)))], "language": name}
        for seed, name in enumerate(["en", "fr"])
    }
    scaling = {"corpus": "en", "languages": {"corpora": ["fr"]}}
    project = Project(from_mapping({"name": "a", "corpora": corpora, "studies": {"scaling": scaling}}))
    plan = project.plan()
    for name in corpora:
        built(project.planner.corpora[name], project.store)
    assert {spec.corpus for spec in plan.uses if spec.kind == "run"} == {project.planner.corpora[n] for n in corpora}
    assert [warning.partition(":")[0] for warning in plan.small_test_texts()] == ["corpora/en"]
