"""Is the default baseline sound? docs/baseline.md has the method and the results.

python benchmarks/baseline.py [--processes 2] [PART...]

Each run's loss is kept in the store's cache, so it can be stopped and started again.
"""

import argparse
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from itertools import repeat
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from heads import look, start_heads_local
from measuring import BPE, arm_run, planner

from bytelab.config.specs import RunSpec
from bytelab.files import read_note, write_json
from bytelab.stats.effects import mean_effect
from bytelab.stats.rounding import with_interval
from bytelab.train.data import load_source
from bytelab.train.device import Device
from bytelab.train.run import bytes_per_piece
from bytelab.train.trainer import Trainer
from bytelab.train.workload import workload_of

Keys = dict[str, Any]  # of a comparison's arm; and `corpus`, `eval_bytes`, `rate_factor` and `prepare`

# The sizes of the simulation in `quick`, and at the first level of `reference`.
SIZES: dict[str, Keys] = {
    "25k": {"scale": 1.05, "steps": 1450, "context_bytes": 64, "batch_rows": 16, "learning_rate": 0.012},
    "98k": {"scale": 2, "steps": 5715, "context_bytes": 128, "batch_rows": 8, "learning_rate": 0.006},
}
SEEDS, FRESH_SEEDS = range(110, 114), range(120, 124)
LOOKS = (0.13, 1)  # the shares of a run after which its heads are looked at
# The papers' recipe scaled down. Its best rate is a third of the default's.
PLAIN: Keys = {
    "first_weights": "plain", "head_width": 64, "stretches": 1, "betas": (0.9, 0.95), "weight_decay": 0.1,
    "embedding_rate_factor": 1, "warmup_share": 0.02, "decay_share": 0.1, "schedule": "cosine", "rate_factor": 1 / 3,
    "scale_beta2": False,
}  # fmt: skip
RANDOM_FLAGS = {"interventions": {"start_flags": {"table": True, "until": 0.13, "boundaries": "random"}}}


def warm_up_again(trainer: Trainer) -> None:
    """Halfway, the rate starts from zero again, and rises for a tenth of the steps."""
    set_rate, steps = trainer.optimizer.set_learning_rate, trainer.workload.steps

    def set_lower_rate(rate: float) -> None:
        since = trainer.progress.step - steps // 2
        set_rate(rate if since < 0 else rate * min(1, 10 * since / steps))

    trainer.optimizer.set_learning_rate = set_lower_rate


def nothing(kind: str, until: float = 1) -> Keys:
    return {"interventions": {str(Path(__file__).with_name("nothing.py")): {"kind": kind, "until": until}}}


NO_INFORMATION: dict[str, Keys] = {
    "a constant input": nothing("constant"),
    "random flags for 13% of the steps": RANDOM_FLAGS,
    "embeddings times 3": nothing("scaled"),
    "a second warmup": {"prepare": warm_up_again},
    "shuffled bytes for 13% of the steps": nothing("shuffled", 0.13),
    "twice the learning rate": {"rate_factor": 2},
    "half the learning rate": {"rate_factor": 0.5},
    "`embedding_rate_factor: 8`": {"embedding_rate_factor": 8},
    "`warmup_share: 0.05`": {"warmup_share": 0.05},
    "`schedule: cosine`": {"schedule": "cosine"},
    "`betas: [0.9, 0.99]`": {"betas": (0.9, 0.99)},
    "`weight_decay: 0.15`": {"weight_decay": 0.15},
    "`rope_base: 1000`": {"rope_base": 1000},
}
AT_25K_ALONE: dict[str, Keys] = {"`head_width: 4`": {"head_width": 4}}  # sixteen heads are slow at 98k
_BOTH = PLAIN | {"first_weights": "shared", "head_width": None}
REPAIRS: dict[str, Keys] = {
    "random flags for 13% of the steps": PLAIN | RANDOM_FLAGS,
    "the shared vector": PLAIN | {"first_weights": "shared"},
    "narrower heads": PLAIN | {"head_width": None},
    "both": _BOTH,
    "both, and the default optimizer and schedule": {"stretches": 1},
    "all that, and 512 stretches: the default": {},
    "the default, with heads that start out local": {"prepare": start_heads_local},
}
CORNERS: dict[str, Keys] = {
    "Muon": SIZES["25k"] | {"optimizer": "muon"},
    "a BPE model": SIZES["25k"] | {"tokenizer": BPE},
    "a latent model": SIZES["25k"] | {"patches": {"stride": 4}, "steps": 725},
    "Russian": SIZES["25k"] | {"corpus": "novels-ru"},
    "330k": SIZES["98k"] | {"scale": 3, "steps": 1200, "learning_rate": 0.005},
}


def planned(keys: Keys, seed: int) -> RunSpec:
    keys = {name: value for name, value in keys.items() if name != "prepare"}
    keys["learning_rate"] = float(f"{keys['learning_rate'] * keys.pop('rate_factor', 1):.3g}")
    return arm_run(seed=seed, **keys)


def trainer_for(spec: RunSpec) -> Trainer:
    store = planner().store
    train, tune = (load_source(spec, store, split) for split in ("train", "tune"))
    return Trainer(spec, workload_of(spec, bytes_per_piece(spec, store, "train")), train, tune, Device("cpu"))


def loss_of(keys: Keys, seed: int) -> float:
    """On tuning text."""
    spec, store, prepare = planned(keys, seed), planner().store, keys.get("prepare")
    kept = store.root / "cache" / "baseline" / f"{spec.id}-{prepare.__name__ if prepare else 'as-it-is'}.json"
    if not read_note(kept):
        trainer = trainer_for(spec)
        if prepare:
            with torch.no_grad():
                prepare(trainer)
        list(trainer.steps())
        losses = trainer.evaluate(trainer.tune, spec.curve.eval_bytes, trainer.learner.lasting)
        write_json(kept, {"loss": losses.raw_bpb})
    return read_note(kept)["loss"]


def looks(keys: Keys, seed: int) -> pd.DataFrame:
    trainer = trainer_for(planned(keys, seed))
    when = {round(share * trainer.workload.steps): f"after {share:.0%}" for share in LOOKS}
    return pd.DataFrame({when[step]: look(trainer) for step, _ in enumerate(trainer.steps(), 1) if step in when}).T


def losses_of(pool: Executor, arms: dict[str, Keys], seeds: range) -> pd.Series:
    """By arm and seed."""
    jobs = {(name, seed): pool.submit(loss_of, keys, seed) for name, keys in arms.items() for seed in seeds}
    return pd.Series({key: job.result() for key, job in jobs.items()})


def effects(pool: Executor, base: Keys, changes: dict[str, Keys], seeds: range) -> pd.DataFrame:
    """Each change's paired effect, below the loss of `base` itself."""
    losses = losses_of(pool, {"": base} | {name: base | keys for name, keys in changes.items()}, seeds)
    found = {name: mean_effect(losses[name] - losses[""]) for name in changes}
    found = {"its own loss": mean_effect(losses[""]), **found}
    return pd.DataFrame(
        {"estimate": [each.estimate for each in found.values()], "shown": list(map(with_interval, found.values()))},
        list(found),
    )


def beat(pool: Executor, size: str) -> pd.DataFrame:
    """What gains more than the margin is tried again, on seeds that did not choose it."""
    changes = NO_INFORMATION | (AT_25K_ALONE if size == "25k" else {})
    first = effects(pool, SIZES[size], changes, SEEDS)
    table = pd.DataFrame({size: first.shown})
    if gaining := {name: changes[name] for name in first.index[first.estimate < -planner().config.margin]}:
        table["on fresh seeds"] = effects(pool, SIZES[size], gaining, FRESH_SEEDS).shown
    return table.fillna("")


def heads(pool: Executor) -> pd.DataFrame:
    arms = {"plain": {}, "plain, with random flags": RANDOM_FLAGS, "shared": {"first_weights": "shared"}}
    found = {name: pool.map(looks, repeat(SIZES["25k"] | PLAIN | keys), SEEDS) for name, keys in arms.items()}
    table = pd.concat({name: sum(each) / len(SEEDS) for name, each in found.items()})
    return table.set_axis(table.index.map(", ".join)).map("{:.2f}".format)


def repairs(pool: Executor) -> pd.DataFrame:
    changes = {name: SIZES["25k"] | keys for name, keys in REPAIRS.items()}
    losses = losses_of(pool, {"": SIZES["25k"] | PLAIN} | changes, SEEDS)
    found = {"its own loss": losses[""]} | {name: losses[name] - losses[""] for name in REPAIRS}
    return pd.DataFrame({"25k": {name: with_interval(mean_effect(each)) for name, each in found.items()}})


def corners(pool: Executor) -> pd.DataFrame:
    changes = {"the plain baseline": PLAIN, "random flags for 13% of the steps": RANDOM_FLAGS}
    return pd.DataFrame({name: effects(pool, keys, changes, SEEDS[:3]).shown for name, keys in CORNERS.items()}).T


def vocabularies(pool: Executor) -> pd.DataFrame:
    base = SIZES["98k"] | {"steps": 1900, "context_bytes": 64, "batch_rows": 16}
    changes = {
        "a β₂ of 0.95 for all weights (`scale_beta2: false`)": {"scale_beta2": False},
        "a β₂ of 0.999 for all weights": {"scale_beta2": False, "betas": (0.8, 0.999)},
    }
    arms = {f"{size:,} tokens": base | {"tokenizer": BPE | {"size": size}} for size in (512, 2048, 8192)}
    return pd.DataFrame({name: effects(pool, keys, changes, SEEDS).shown for name, keys in arms.items()})


def markdown(table: pd.DataFrame) -> Iterator[str]:
    for cells in [["", *table.columns], ["---"] * (1 + table.shape[1]), *table.itertuples()]:
        yield f"| {' | '.join(map(str, cells))} |"


PARTS: dict[str, Callable[[Executor], pd.DataFrame]] = {
    "heads": heads,
    "repairs": repairs,
    "beat-25k": lambda pool: beat(pool, "25k"),
    "beat-98k": lambda pool: beat(pool, "98k"),
    "corners": corners,
    "vocabularies": vocabularies,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}; all by default")
    parser.add_argument("--processes", type=int, default=1)
    arguments = parser.parse_args()
    if wrong := set(arguments.parts) - set(PARTS):
        parser.error(f"there is no part {wrong.pop()}; choose from {', '.join(PARTS)}")
    with ProcessPoolExecutor(arguments.processes, get_context("spawn")) as workers:
        for part in arguments.parts or PARTS:
            print(part, "", *markdown(PARTS[part](workers)), "", sep="\n", flush=True)
