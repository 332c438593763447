"""How runs are dealt into jobs, and a job's runs into processes."""

import json

import pytest
from samples import lay_out_small

from bytelab.config.loading import load_config
from bytelab.pipeline.project import Project
from bytelab.pipeline.tasks import BATCH_SECONDS, tasks_for


def run_tasks(folder, settings):
    lay_out_small(folder, settings)
    project = Project(load_config("more.yaml"))
    specs = [entry.spec for entry in project.rounds("simulation")[0] if entry.spec.kind == "run"]
    files = [
        json.loads(task.file_text(project.costs)) for task in tasks_for(specs, project.costs) if task.kind == "run"
    ]
    assert sorted(i for file in files for share in file["shares"] for i in share) == sorted(s.id for s in specs)
    return files, {spec.id: spec for spec in specs}


def test_short_runs_are_spread_evenly_over_jobs(here):
    files, _ = run_tasks(here, f"studies: {{simulation: {{seeds: {list(range(46))}}}}}")
    assert [len(file["shares"][0]) for file in files] == [23] * 4
    assert max(file["seconds"] for file in files) <= BATCH_SECONDS["cpu"]


def test_a_long_run_has_a_job_to_itself(here):
    files, _ = run_tasks(here, "studies: {simulation: {steps: 1000000}}")
    assert len(files) == 6


def test_on_a_gpu_one_job_takes_runs_with_any_needs_and_a_process_compiles_one_shape(here):
    arms = "{flags: {start_flags: {}}, ngrams: {ngram_embeddings: {}}}"
    (file,), specs = run_tasks(here, f"training: {{device: cuda}}\nstudies: {{simulation: {{arms: {arms}}}}}")
    assert [len({(specs[i].model, specs[i].interventions) for i in share}) for share in file["shares"]] == [1] * 4
    assert {kind for kind, _ in file["needs"]} == {"corpus", "segmentation"}
    assert (file["gpus"], file["cpus"]) == (1, 8)


@pytest.mark.parametrize(("memory_gb", "processes"), [(2, 1), (5, 2), (80, 4)])
def test_only_as_many_runs_share_a_gpu_as_fit_it(memory_gb, processes, here):
    (file,), _ = run_tasks(here, f"training: {{device: cuda}}\ncluster: {{gpu_memory_gb: {memory_gb}}}")
    assert len(file["shares"]) == processes
