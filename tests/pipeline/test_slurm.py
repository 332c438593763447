import contextlib
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from samples import BYTELAB, bytelab, lay_out_small, stamps, tables_in, wait_for
from slurm_cluster import ask, obstacle, running_cluster

from bytelab.config.loading import load_config
from bytelab.config.schema import Cluster
from bytelab.families.family import total_parameters
from bytelab.pipeline.project import Project
from bytelab.pipeline.resources import requests
from bytelab.train.placement import gpu_bytes
from bytelab.train.shape import shape_of

pytestmark = pytest.mark.xdist_group("slurm")
ON_CLUSTER = "cluster: {account: lab, cpu_partition: small, gpu_partition: accelerated}\n"
SLURM = [
    "--",
    "--profile",
    "slurm",
    "--slurm-init-seconds-before-status-checks",
    "1",
    "--seconds-between-status-checks",
    "1",
]
# Slow enough to be caught in mid-run until a file appears, which changes no number.
DAWDLE = """import os, time
from dataclasses import dataclass
from bytelab import Intervention

@dataclass(frozen=True)
class Dawdle(Intervention):
    training_only = acts_rarely = True

    def batch(self, batch):
        time.sleep(0 if os.path.exists("hurry") else 2)
        return batch
"""


@pytest.fixture(scope="module")
def cluster():
    if reason := obstacle():
        pytest.skip(reason)
    with tempfile.TemporaryDirectory() as home, running_cluster(Path(home)):  # short, for the sockets' paths
        yield


def jobs(*fields):
    lines = ask("sacct", "--allocations", "--duplicates", "--noheader", "--parsable2", "--format", ",".join(fields))
    return [line.split("|") for line in lines.splitlines()]


def test_a_job_that_is_requeued_cancelled_and_out_of_time_goes_on_to_the_same_tables(cluster, tmp_path):
    folder = lay_out_small(
        tmp_path / "cluster", ON_CLUSTER + "studies: {simulation: {steps: 60, arms: {slow: {slow.py: {}}}}}"
    )
    (folder / "slow.py").write_text(DAWDLE)
    local = shutil.copytree(folder, tmp_path / "local")
    (local / "hurry").touch()

    lines = {}

    def logs():
        """Every line seen so far, since Snakemake empties a job's log when it starts again."""
        for log in folder.glob("results/more/logs/simulation/models/*/*.log"):
            with contextlib.suppress(FileNotFoundError):
                lines.update(dict.fromkeys(log.read_text().split("\n")[:-1]))
        return "\n".join(lines)

    def slow_job():
        """Its id, once the slow run has taken steps that are not saved yet."""
        seen = logs().count(" of 60, loss")
        wait_for(lambda: logs().count(" of 60, loss") > seen, 400)
        return wait_for(
            lambda: len(found := ask("squeue", "-h", "-t", "running", "-o", "%i").split()) == 1 and found[0]
        )

    with (tmp_path / "log").open("w") as log:
        run = subprocess.Popen([*BYTELAB, "run", "more.yaml", *SLURM], cwd=folder, stdout=log, stderr=log)
    try:
        job = slow_job()
        assert "train_wildcards_simulation_bytes_0" in ask("squeue", "-j", job, "-o", "%k")
        ask("scontrol", "requeue", job)
        wait_for(lambda: "PENDING" in ask("squeue", "-j", job, "-o", "%T"))
        ask("scontrol", "update", f"job={job}", "StartTime=now")
        ask("scancel", slow_job())
        ask("scontrol", "update", f"job={slow_job()}", "TimeLimit=0:01", "EndTime=now")
        wait_for(lambda: logs().count("on a signal") >= 3)
        done = stamps(folder)
        (folder / "hurry").touch()
        assert run.wait(400) == 0, (tmp_path / "log").read_text()[-5000:]
    finally:
        run.kill()

    assert len(re.findall(r"saved at step (\d+)", logs())) == 3
    assert re.findall(r"resuming from step (\d+)", logs()) == re.findall(r"saved at step (\d+)", logs())
    assert len(done) >= 3
    assert done.items() <= stamps(folder).items()
    seen = jobs("JobID", "State", "Account", "Partition", "ReqMem")
    assert {"REQUEUED", "CANCELLED", "TIMEOUT"} <= {state.split()[0] for _, state, *_ in seen}
    assert {(account, partition) for _, _, account, partition, _ in seen} == {("lab", "small")}
    # The corpus and its origins, the vocabulary, the segmentation, counting, the plug-in's trial, two batches for nine
    # runs, and two retries. The rest stayed local.
    assert len({job for job, *_ in seen}) == 10
    assert len({memory for *_, memory in seen}) >= 4
    bytelab("run", "more.yaml", cwd=local)
    assert tables_in(folder / "results/more") == tables_in(local / "results/more")


def test_a_gpu_run_asks_for_a_gpu_in_its_partition(cluster, tmp_path):
    import torch

    if torch.cuda.is_available():
        pytest.skip("this expects the stand-in GPU to fail")
    folder = lay_out_small(tmp_path)
    bytelab("run", "small.yaml", "--", "--until", "segmentation", cwd=folder)
    training = "training: {device: cuda, runs_at_once: 1}"  # the node has the memory for one
    (folder / "more.yaml").write_text("extends: small.yaml\n" + ON_CLUSTER + training)
    bytelab("run", "more.yaml", *SLURM, "--retries", "0", cwd=folder, code=2)
    assert [
        tres.count("gres/gpu") for partition, tres in jobs("Partition", "ReqTRES") if partition == "accelerated"
    ] == [1]
    assert "torch finds no GPU" in bytelab("status", cwd=folder).stdout


def test_a_retry_asks_for_more():
    task = {"seconds": 3000, "memory_mb": 4000, "gpus": 16, "cpus": 16, "nodes": 2}
    first, second, late = (requests(task, Cluster(), attempt) for attempt in (1, 2, 9))
    assert (second["runtime"], second["mem_mb"], late["runtime"]) == (2 * first["runtime"], 6000, 48 * 60)
    assert (first["gpu"], first["nodes"], first["cpus_per_gpu"]) == (16, 2, 2)


def test_the_papers_largest_models_get_requests_that_fit(here):
    project = Project(load_config("paper"))
    runs = [
        e.spec for study in ("simulation", "scaling") for e in sum(project.rounds(study), []) if e.spec.kind == "run"
    ]
    for run in runs:
        place, weights = run.placement, total_parameters(run.model)
        assert gpu_bytes(run, shape_of(run, project.planner.bytes_per_piece(run.segmentation))) < 80e9
        assert 16 * weights / (place.gpus if place.sharded else 1) < 60e9
        assert run.batch_rows % place.gpus == 0 and place.gpus <= 8 * place.nodes
    assert any(1.6e9 < total_parameters(run.model) < 1.8e9 and run.placement.gpus > 1 for run in runs)
    assert {run.placement.sharded for run in runs if total_parameters(run.model) > 6.4e9} == {True}
