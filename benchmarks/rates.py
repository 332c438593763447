"""How the best learning rate moves with a model's width, its batch and its steps, for AdamW and for Muon.

python benchmarks/rates.py [--device cuda --processes 12]

Both get the same sweep of byte models under the simulation's schedule, on tuning text. The runs are kept in the
store, so it can be stopped and started again.
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import product
from multiprocessing import get_context

import numpy as np
import pandas as pd
import statsmodels.formula.api as smf
from measuring import english_novels

from bytelab.config.specs import Optimizer, RunSpec
from bytelab.model.ladder import model_at
from bytelab.pipeline.building import build
from bytelab.store import Workplace

# Scale, rows and steps. Each of the three changes alone somewhere. A GPU adds the larger ones.
CELLS = [
    (1.05, 8, 400), (1.05, 8, 1600), (1.05, 32, 400), (2, 8, 400), (2, 8, 1600), (2, 32, 400), (3, 8, 800),
    (1.05, 8, 6400), (4, 8, 800),
]  # fmt: skip
GPU_CELLS = [(4, 32, 3000), (3, 16, 9735), (6, 64, 1500), (4, 32, 11_595)]
FIRST_RATE, MAX_RUNS = 8e-3, 7
WIDTH_PER_SCALE, CONTEXT, EVAL_BYTES, SEED = 32, 128, 200_000, 100


def sweep(cell: tuple[float, int, int], name: str, device: str) -> dict[float, float]:
    """Tuning losses by learning rate. The rate is halved or doubled until the least loss lies between two others."""
    (scale, rows, steps), (corpus, store) = cell, english_novels()
    losses, rate = {}, FIRST_RATE
    while rate not in losses and len(losses) < MAX_RUNS:
        optimizer = Optimizer(rate, warmup_share=0.02, decay_share=0.1, name=name, schedule="cosine")
        model = model_at(scale, WIDTH_PER_SCALE)
        spec = RunSpec(corpus, model, optimizer, CONTEXT, rows, EVAL_BYTES, SEED, steps, curve_points=1)
        build(spec, Workplace(store, device))
        losses[rate] = store.require(spec)["tune_bpb"] or np.inf
        best = min(losses, key=losses.get)
        rate = best * 2 if best / 2 in losses else best / 2
    return losses


def best_rate(losses: pd.Series) -> float:
    """The minimum of a parabola in the logarithm of the rate, through the least loss and its two neighbours."""
    near = losses.reindex(losses.idxmin() * np.array([0.5, 1, 2]))
    if not np.isfinite(near).all():
        return np.nan
    a, b, _ = np.polyfit(np.log(near.index), near, 2)
    return float(np.exp(-b / (2 * a)))


def main(device: str, processes: int) -> None:
    english_novels()
    jobs = list(product(CELLS + (GPU_CELLS if device == "cuda" else []), ("adamw", "muon")))
    with ProcessPoolExecutor(processes, get_context("spawn")) as pool:
        swept = list(pool.map(partial(sweep, device=device), *zip(*jobs, strict=True)))
    keys = [(name, model_at(scale, WIDTH_PER_SCALE).width, rows, steps) for (scale, rows, steps), name in jobs]
    losses = pd.DataFrame(swept, pd.MultiIndex.from_tuples(keys)).sort_index().sort_index(axis="columns")
    table = losses.assign(best=losses.apply(best_rate, axis=1)).rename_axis(["optimizer", "width", "rows", "steps"])
    print(table.round(4).to_string())
    for name, cells in table.reset_index().groupby("optimizer"):
        fit = smf.ols("np.log(best) ~ np.log(width) + np.log(rows) + np.log(steps)", cells.dropna(subset="best")).fit()
        print(f"\n{name}: exponents, with 95% intervals; the rule misses by a factor of {np.exp(fit.scale**0.5):.2f}")
        print(pd.concat([fit.params, fit.conf_int()], axis=1)[1:].round(2).to_string(header=False))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--processes", type=int, default=1)
    main(**vars(parser.parse_args()))
