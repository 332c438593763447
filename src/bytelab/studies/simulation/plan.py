"""In rounds: any published tokenizers, for their sizes; the learning-rate sweeps; then every arm."""

from dataclasses import replace

from bytelab.config.specs import SampleSpec
from bytelab.studies.labels import Labels, Role
from bytelab.studies.planning import Entry, Planner, Round
from bytelab.studies.simulation.arms import ANCHOR, BASELINE, WHERE, Arms
from bytelab.studies.simulation.blocks import Block, carried
from bytelab.studies.simulation.settings import Level, Settings
from bytelab.studies.sweeps import swept


class Tuner:
    """Finds learning rates, and collects the runs of the sweeps that it needs for that."""

    def __init__(self, blocks: list[Block]) -> None:
        self.settings, self.store = blocks[0].arms.settings, blocks[0].arms.planner.store
        self.sweeps: Round = []
        self._at_home = {(b.number, b.recipe): b for b in blocks if b.corpus == self.settings.corpus}
        self._swept: dict[tuple[int, str | None, str], float] = {}

    def best(self, block: Block, arm: str, otherwise: float) -> float:
        if not (sweep := self.settings.sweep):
            return otherwise
        if (key := (block.number, block.recipe, arm)) not in self._swept:

            def runs_at(learning_rate: float) -> Round:
                return block.entries(Role.SWEEP, arm, block.run(arm, learning_rate), sweep.seeds)

            self._swept[key], tried = swept(sweep, runs_at, self.store, otherwise)
            self.sweeps += tried
        return self._swept[key]

    def learning_rate(self, block: Block, arm: str) -> float:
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


def _blocks(settings: Settings, planner: Planner) -> list[Block]:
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
        entries += main.entries(
            Role.EQUAL_FLOPS, ANCHOR, main.equal_flops_anchor(tuner.learning_rate(main, ANCHOR)), main.seeds
        )
    for arm in settings.main_arms if settings.sweep and settings.sweep.main_arms else ():
        own_rate = tuner.best(main, arm, tuner.learning_rate(main, arm))
        entries += main.entries(Role.OWN_RATE, arm, main.run(arm, own_rate), main.seeds)
    return entries


def plan(settings: Settings, planner: Planner) -> list[Round]:
    blocks = _blocks(settings, planner)
    main, tuner = blocks[0], Tuner(blocks)
    runs: Round = []
    for block in blocks:
        for arm in block.chosen:
            run = block.run(arm, tuner.learning_rate(block, arm))
            runs += block.entries(Role.OTHER_RECIPE if block.recipe else Role.ARM, arm, run, block.seeds)
    runs += _fairness(main, tuner)
    runs += [
        Entry(block.counting(), block.labelled(Labels(Role.COUNTING)), block.point("n-grams"))
        for block in blocks
        if not block.recipe
    ]
    runs += [planner.origins(name) for name in dict.fromkeys(block.corpus for block in blocks)]
    segmentations = main.arms.segmentations.used
    sample = SampleSpec(main.arms.corpus, tuple(segmentations.values()), settings.sentence)
    runs.append(
        Entry(sample, Labels(Role.SAMPLE, names={spec.id: name for name, spec in segmentations.items()}), "sentence")
    )
    published = [
        Entry(spec.vocabulary, Labels(Role.PUBLISHED, source=name))
        for name, spec in segmentations.items()
        if spec.vocabulary and spec.vocabulary.published
    ]
    return [entries for entries in (published, tuner.sweeps, runs) if entries]
