"""In rounds: any published tokenizers, for their sizes; the learning-rate sweeps; then every arm."""

import math
from dataclasses import replace

from bytelab.config.schema import Level, Simulation
from bytelab.config.specs import SampleSpec
from bytelab.studies.planning import Entry, Planner, Round
from bytelab.studies.simulation.arms import ANCHOR, BASELINE, WHERE, Arms
from bytelab.studies.simulation.blocks import Block, carried


class Tuner:
    """Finds learning rates, and collects the runs of the sweeps that it needs for that."""

    def __init__(self, blocks: list[Block]) -> None:
        self.settings, self.store = blocks[0].arms.settings, blocks[0].arms.planner.store
        self.sweeps: Round = []
        self._at_home = {(b.number, b.recipe): b for b in blocks if b.corpus == self.settings.corpus}
        self._swept: dict[tuple[int, str | None, str], float] = {}

    def best(self, block: Block, arm: str, otherwise: float) -> float:
        """The rate with the least mean loss on tuning text. One diverged seed rules a rate out."""
        if not (sweep := self.settings.sweep):
            return otherwise
        if (key := (block.number, block.recipe, arm)) not in self._swept:
            totals = {}
            for rate in sweep.rates:
                entries = block.entries("sweep", arm, block.run(arm, rate), sweep.seeds)
                totals[rate] = sum((self.store.record(e.spec) or {}).get("tune_bpb") or math.inf for e in entries)
                self.sweeps += entries
            best = min(totals, key=totals.__getitem__)
            self._swept[key] = best if math.isfinite(totals[best]) else otherwise
        return self._swept[key]

    def rate(self, block: Block, arm: str) -> float:
        """An arm takes the byte model's rate, and another corpus the main one's."""
        settings, anchor = self.settings, ANCHOR if arm == ANCHOR else BASELINE
        given = settings.learning_rates.subword if arm == ANCHOR else settings.learning_rates.byte
        rule = settings.rate_rule
        if other := settings.other_recipes.get(block.recipe or ""):
            given, rule = other.learning_rate, other.rate_rule
        if not rule:
            return self.best(self._at_home[block.number, block.recipe], anchor, given)
        first = self._at_home[0, block.recipe]
        return carried(self.best(first, anchor, given), rule, first.run(BASELINE, 1), block.run(BASELINE, 1))


def _blocks(settings: Simulation, planner: Planner) -> list[Block]:
    """The main one comes first."""
    home = Arms(settings, planner, planner.corpus(settings.corpus, f"{WHERE}.corpus"))
    home.named(list(settings.expect), "expect")
    first = Level(scale=settings.scale, shape=settings.shape, steps=settings.steps)
    ladder = [Block(home, settings.corpus, number, level) for number, level in enumerate([first, *settings.levels])]
    blocks = list(ladder)
    for name in settings.languages:
        if name != settings.corpus:
            blocks.append(Block(Arms(settings, planner, planner.corpus(name, f"{WHERE}.languages")), name, 0, first))
    for name, recipe in settings.other_recipes.items():
        blocks += [replace(block, recipe=name) for block in ladder[: recipe.levels]]
    return blocks


def _fairness(main: Block, tuner: Tuner) -> Round:
    """The anchor at equal total FLOPs, and the main arms at their own best rates."""
    settings, entries = main.arms.settings, []
    if settings.equal_flops_anchor:
        entries += main.entries("equal flops", ANCHOR, main.equal_flops_anchor(tuner.rate(main, ANCHOR)), main.seeds)
    for arm in settings.main_arms if settings.sweep and settings.sweep.main_arms else ():
        own_rate = tuner.best(main, arm, tuner.rate(main, arm))
        entries += main.entries("own rate", arm, main.run(arm, own_rate), main.seeds)
    return entries


def plan(settings: Simulation, planner: Planner) -> list[Round]:
    blocks = _blocks(settings, planner)
    main, tuner = blocks[0], Tuner(blocks)
    runs: Round = []
    for block in blocks:
        for arm in block.chosen:
            run = block.run(arm, tuner.rate(block, arm))
            runs += block.entries("other recipe" if block.recipe else "arm", arm, run, block.seeds)
    runs += _fairness(main, tuner)
    runs += [Entry(block.counting(), {"role": "counting", **block.labels}) for block in blocks if not block.recipe]
    runs += [planner.origins(name) for name in dict.fromkeys(block.corpus for block in blocks)]
    segmentations = main.arms.segmentations
    sample = SampleSpec(main.arms.corpus, tuple(segmentations.values()), settings.sentence)
    runs.append(Entry(sample, {"role": "sample", "names": {spec.id: name for name, spec in segmentations.items()}}))
    published = [
        Entry(spec.vocabulary, {"role": "published", "source": name})
        for name, spec in segmentations.items()
        if spec.vocabulary and spec.vocabulary.published
    ]
    return [entries for entries in (published, tuner.sweeps, runs) if entries]
