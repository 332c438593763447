"""First the learning-rate sweep on the two anchors, if there is one; then every arm at the byte anchor's rate."""

import math
from dataclasses import replace
from itertools import product

from bytelab.config.schema import Level, Simulation, SmallModel
from bytelab.config.specs import RunSpec, SampleSpec
from bytelab.studies.planning import Entry, Planner, Round
from bytelab.studies.simulation.arms import ANCHOR, BASELINE, WHERE, Arms


def _anchor(arms: Arms, name: str, level: Level, learning_rate: float, seed: int) -> RunSpec:
    shapes = {"context_bytes": arms.settings.context_bytes, "batch_rows": arms.settings.batch_rows}
    small = SmallModel(scale=level.scale, steps=level.steps, learning_rate=learning_rate, **shapes)
    return arms.planner.small_run(arms.corpus, small, seed, arms.subwords if name == ANCHOR else None)


def _tune(arms: Arms, name: str, level: Level, labels: dict[str, object]) -> tuple[float, Round]:
    """The rate with the least mean loss on tuning text. One diverged seed rules a rate out."""
    settings, store = arms.settings, arms.planner.store
    given = settings.learning_rates.byte if name == BASELINE else settings.learning_rates.subword
    if settings.sweep is None:
        return given, []
    entries, totals = [], dict.fromkeys(settings.sweep.rates, 0.0)
    for rate, seed in product(settings.sweep.rates, settings.sweep.seeds):
        run = _anchor(arms, name, level, rate, seed)
        entries.append(Entry(run, {"role": "sweep", **labels, "arm": name, "seed": seed}))
        totals[rate] += (store.record(run) or {}).get("tune_bpb") or math.inf
    best = min(totals, key=totals.__getitem__)
    return best if math.isfinite(totals[best]) else given, entries


def plan(settings: Simulation, planner: Planner) -> list[Round]:
    home = Arms(settings, planner, planner.corpus(settings.corpus, f"{WHERE}.corpus"))
    home.named(settings.main_arms, "main_arms")
    blocks = [(settings.corpus, home, number, level) for number, level in enumerate([settings, *settings.levels])]
    for name in settings.languages:
        if name != settings.corpus:
            blocks.append((name, Arms(settings, planner, planner.corpus(name, f"{WHERE}.languages")), 0, settings))
    sweep: Round = []
    runs: Round = []
    rates: dict[tuple[int, str], float] = {}
    for corpus, arms, number, level in blocks:
        labels: dict[str, object] = {"corpus": corpus, "language": planner.language(corpus), "level": number}
        is_main = arms is home and number == 0
        chosen = arms.by_name | arms.factorial() if is_main else arms.named(settings.main_arms, "main_arms")
        for name in (BASELINE, ANCHOR) if arms is home else ():
            rates[number, name], entries = _tune(arms, name, level, labels)
            sweep += entries
        for name, seed in product([BASELINE, ANCHOR, *chosen], settings.seeds):
            anchor = ANCHOR if name == ANCHOR else BASELINE
            run, extra = _anchor(arms, anchor, level, rates[number, anchor], seed), {}
            if name in chosen:
                run, extra = replace(run, interventions=chosen[name].interventions), chosen[name].labels
            runs.append(Entry(run, {"role": "arm", **labels, "arm": name, "seed": seed, **extra}))
    sample = SampleSpec(home.corpus, tuple(home.segmentations.values()), settings.sentence)
    runs.append(Entry(sample, {"role": "sample", "names": {s.id: name for name, s in home.segmentations.items()}}))
    return [sweep, runs] if sweep else [runs]
