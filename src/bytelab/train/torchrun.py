"""Starts a run's processes through torchrun, and is what each of them runs."""

import ctypes
import logging
import os
import signal
import socket
import subprocess
import sys
from datetime import timedelta
from pathlib import Path

from bytelab.config.identity import dump, restore
from bytelab.config.specs import RunSpec
from bytelab.errors import UserError
from bytelab.files import read_json, write_json
from bytelab.store import Record, Store

_RESULT = "result.json"


def command(spec: RunSpec, job: Path) -> list[str]:
    place = spec.placement
    torchrun = [sys.executable, "-P", "-m", "torch.distributed.run", "--rdzv-backend=c10d", f"--rdzv-id={spec.id}"]
    torchrun += [f"--nnodes={place.nodes}", f"--nproc-per-node={place.gpus // place.nodes}"]
    worker = ["-m", "bytelab.train.torchrun", str(job)]
    if place.nodes == 1:
        return [*torchrun, "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1", *worker]
    if "SLURM_JOB_ID" not in os.environ:
        raise UserError(f"This run needs {place.nodes} nodes. Use the slurm profile, or lower `training.gpus`.")
    endpoint = f"--rdzv-endpoint={socket.gethostname()}:{20000 + int(os.environ['SLURM_JOB_ID']) % 10000}"
    return [
        "srun",
        f"--nodes={place.nodes}",
        f"--ntasks={place.nodes}",
        "--ntasks-per-node=1",
        *torchrun,
        endpoint,
        *worker,
    ]


def _die_with_parent() -> None:
    """The parent holds the run's lock, so its workers must not outlive it."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(1, signal.SIGTERM)  # PR_SET_PDEATHSIG


def train_with_torchrun(spec: RunSpec, store: Store, folder: Path, device: str, checkpoint_seconds: float) -> Record:
    job, log = store.scratch(spec) / "job.json", logging.getLogger(__name__)
    details = {"store": str(store.root), "folder": str(folder), "device": device, "seconds": checkpoint_seconds}
    write_json(job, {"id": spec.id, "specs": dump([spec]), **details})
    with subprocess.Popen(
        command(spec, job), stderr=subprocess.PIPE, text=True, errors="replace", preexec_fn=_die_with_parent
    ) as team:
        before = signal.signal(signal.SIGTERM, lambda *_: team.terminate())
        try:
            for line in team.stderr or ():
                log.info("%s", line.rstrip())
        finally:
            signal.signal(signal.SIGTERM, before)
    if team.returncode:
        raise OSError(f"torchrun exited with {team.returncode}; the log has what its processes said.")
    record = read_json(folder / _RESULT)
    (folder / _RESULT).unlink()
    return record


def _work(job: Record) -> None:
    import torch
    import torch.distributed as distributed

    from bytelab.train.run import train_run

    on_gpu = job["device"] == "cuda"
    if on_gpu:
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    # The others wait while the first process writes a checkpoint.
    distributed.init_process_group("cpu:gloo,cuda:nccl" if on_gpu else "gloo", timeout=timedelta(hours=1))
    is_first, folder, spec = distributed.get_rank() == 0, Path(job["folder"]), restore(job["specs"])[job["id"]]
    assert isinstance(spec, RunSpec)
    logging.basicConfig(format="%(message)s")
    logging.getLogger("bytelab").setLevel(logging.INFO if is_first else logging.ERROR)
    record = train_run(spec, Store(Path(job["store"])), folder, job["device"], job["seconds"])
    if is_first:
        write_json(folder / _RESULT, record)
    distributed.barrier()
    distributed.destroy_process_group()


if __name__ == "__main__":
    _work(read_json(Path(sys.argv[1])))
