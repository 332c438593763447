"""IsoFLOP curves over budget, rate and size. Later rounds add sizes that bracket a minimum, and then meet it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from bytelab.config.specs import BYTE_VALUES, CorpusSpec, ParitySpec, RunSpec
from bytelab.errors import UserError
from bytelab.model.counts import trunk_parameters
from bytelab.stats.isoflop import vertex
from bytelab.studies.design.rates import at_rate, carried
from bytelab.studies.design.runs import run_of
from bytelab.studies.design.settings import ArmKeys
from bytelab.studies.labels import Labels, Role
from bytelab.studies.planning import MIN_STEPS, Entry, Planner, Round, point_name
from bytelab.studies.scaling.settings import Settings
from bytelab.train.workload import expected_bytes, workload_of

WHERE = "studies.scaling"
DOUBLED = "-x2"
PLAIN = "plain bytes"


@dataclass
class IsoFlopCurve:
    """One budget and one segmentation: a run for every affordable size, of which some are chosen."""

    runs: list[RunSpec]  # the smallest first
    log_bytes: np.ndarray  # that each is expected to read
    labels: Labels
    spaced: list[int]  # the sizes that it starts from and widens to
    chosen: list[int]
    seeds: list[int]

    def repeats(self, index: int) -> list[RunSpec]:
        return [replace(self.runs[index], seed=seed) for seed in self.seeds]

    def entries(self, indices: list[int], extension: int) -> Round:
        labels = replace(self.labels, extension=extension)
        curve = point_name(labels.variant, labels.language, flops=labels.flops, rate=labels.compression)
        return [
            Entry(
                run, replace(labels, seed=run.seed), point_name(curve, width=run.model.width, layers=run.model.layers)
            )
            for index in indices
            for run in self.repeats(index)
        ]


def _spread(logs: np.ndarray, distances: list[float], step: float) -> list[int]:
    """The sizes nearest to even steps in the logarithm of bytes, about the one that is nearest the guess."""
    middle = logs[1 + np.abs(distances[1:-1]).argmin()]
    steps = np.arange(min(-1, round((logs.min() - middle) / step)), max(1, round((logs.max() - middle) / step)) + 1)
    sides = (np.where(np.sign(logs - middle) == np.sign(each), logs, np.inf) - each * step for each in steps)
    return sorted({int(np.abs(side - middle).argmin()) for side in sides})


def _curve(
    settings: Settings, planner: Planner, corpus: CorpusSpec, labels: Labels, outputs: int = BYTE_VALUES, **keys: Any
) -> IsoFlopCurve:
    """`keys` are those of an arm. A masked vocabulary has more `outputs` than tokens."""
    runs, distances = list[RunSpec](), []
    budget, rate = labels.flops, labels.compression
    assert budget and rate
    keys |= settings.model_dump(include={"context_bytes", "batch_rows", "learning_rate"})
    for scale in sorted(settings.ladder.scale):
        run = run_of(ArmKeys(scale=scale, **keys), planner, corpus, settings.entropy_model, WHERE)
        run = replace(run, model=replace(run.model, symbols=outputs), steps=None, budget_flops=budget)
        # By the nominal rate: the plan must not change once the real one is measured.
        workload = workload_of(run, rate)
        if workload.steps >= MIN_STEPS and not (runs and run.model == runs[-1].model):
            sized = replace(run, steps=workload.steps)
            learning_rate = carried(settings.learning_rate, settings.rate_rule, sized, sized, is_given=True)
            runs.append(planner.placed(at_rate(run, learning_rate), rate))
            per_parameter = expected_bytes(run, workload) / trunk_parameters(run.model)
            distances.append(math.log(per_parameter / settings.ladder.bytes_per_parameter))
    logs, spaced = np.log([expected_bytes(run, workload_of(run, rate)) for run in runs]), list(range(len(runs)))
    if settings.span and len(runs) > settings.sizes_per_curve:
        spaced = _spread(logs, distances, math.log(settings.span) / (settings.sizes_per_curve - 1))
    if len(spaced) < 3:
        raise UserError(
            f"{WHERE}: {budget:g} FLOPs buy {MIN_STEPS} steps for only {len(spaced)} of the scales, and a curve "
            "needs 3. Add smaller scales, lower batch_rows, or raise the budget."
        )
    count = min(settings.sizes_per_curve, len(spaced))
    stretches = (spaced[at : at + count] for at in range(len(spaced) - count + 1))
    chosen = min(stretches, key=lambda stretch: abs(sum(distances[at] for at in stretch)))
    labels = replace(labels, block=point_name(labels.language, flops=budget))
    seeds = (budget == min(settings.budgets) and settings.least_budget_seeds) or settings.seeds
    is_repeated = budget <= (settings.seeds_up_to or math.inf)
    return IsoFlopCurve(runs, logs, labels, spaced, chosen, seeds if is_repeated else seeds[:1])


def _extend(curve: IsoFlopCurve, planner: Planner) -> list[int]:
    """The size that a finished curve lacks, if any: the next on its open side, or else the nearest to its minimum.

    A parabola passes through any three sizes, so its minimum is a guess until a run lies near it.
    """
    sizes, losses, expected = [], [], []
    for index in reversed(curve.chosen):
        records = list(map(planner.outcome, curve.repeats(index)))
        if None in records:
            return []
        done = [record for record in records if record and record["status"] == "done"]
        sizes += [np.mean([record["bytes"] for record in done]) for _ in done]  # seeds read slightly unequal text
        losses += [record["bpb"] or math.nan for record in done]
        expected += [curve.log_bytes[index]] * len(done)
    if not losses:
        return []
    found = vertex(np.log(sizes), np.array(losses))
    if found.open_side == "more bytes":
        added = [at for at in curve.spaced if at < curve.chosen[0]][-1:]
    elif found.open_side:
        added = [at for at in curve.spaced if at > curve.chosen[-1]][:1]
    else:
        best = np.interp(found.log_bytes, np.log(sizes), expected)  # the plan knows only the nominal rate
        nearest = int(np.abs(curve.log_bytes - best).argmin())
        added = [] if nearest in curve.chosen else [nearest]
    curve.chosen = sorted(curve.chosen + added)
    return added


def _latent_grids(settings: Settings, planner: Planner) -> Iterator[tuple[str, str, CorpusSpec, float, float]]:
    home, language = planner.corpus(settings.corpus, f"{WHERE}.corpus"), planner.config.language_of(settings.corpus)
    (rates,) = settings.patches.values()
    for budget, rate in product(settings.budgets, rates):
        yield settings.corpus, language, home, budget, rate
    if not (others := settings.languages):
        return
    corpora = {language: (settings.corpus, home)}
    for name in others.corpora:
        corpus = planner.corpus(name, f"{WHERE}.languages.corpora")
        if corpora.setdefault(planner.config.language_of(name), (name, corpus))[0] != name:
            raise UserError(f"{WHERE}.languages.corpora: {name} repeats a language. Give each corpus its own.")
    if others.doubled:
        cap = min(filter(None, [others.doubled_bytes, home.max_train_bytes]), default=None)
        corpora[language + DOUBLED] = (settings.corpus, replace(home, doubled=True, max_train_bytes=cap))
    for (tongue, (name, corpus)), rate in product(corpora.items(), others.bytes_per_patch):
        if not (corpus is home and others.budget in settings.budgets and rate in rates):
            yield name, tongue, corpus, others.budget, rate


def _parities(settings: Settings, planner: Planner) -> Round:
    """For the languages whose corpora have a parallel text, if the main one has."""
    config, texts = planner.config, {}
    for name in [settings.corpus, *settings.languages.corpora] if settings.languages else ():
        if (side := config.corpora[name].parallel) and not side.is_absent:
            texts[config.language_of(name)] = planner.resource(side, f"corpora.{name}.parallel")
    if not (reference := texts.get(config.language_of(settings.corpus))):
        return []
    return [
        Entry(ParitySpec(text, reference), Labels(Role.PARITY, language=name), name) for name, text in texts.items()
    ]


def plan(settings: Settings, planner: Planner) -> list[Round]:
    curves, extras, (rule,) = [], {}, settings.patches
    family = {"latent": settings.model_dump(include={"local", "window_bytes"})}
    for name, language, corpus, budget, rate in _latent_grids(settings, planner):
        labels = Labels(Role.GRID, name, language, variant=rule, flops=budget, compression=rate)
        patches = {rule if rate > 1 else "stride": rate}  # at one byte a patch there is nothing to choose
        curves.append(_curve(settings, planner, corpus, labels, family=family, patches=patches))
        if (pieces := curves[-1].runs[0].segmentation) and (entropies := pieces.entropies):
            extras[entropies.run.id] = Entry(
                entropies.run, Labels(Role.ENTROPY_MODEL, language=language), point_name("entropy-model", language)
            )
            extras[entropies.id] = Entry(entropies, Labels(Role.ENTROPIES, language=language))
    home = planner.corpus(settings.corpus, f"{WHERE}.corpus")
    at_home = Labels(Role.GRID, settings.corpus, planner.config.language_of(settings.corpus))
    for (name, variant), budget in product(settings.subwords.items(), settings.subword_budgets):
        usable = max(BYTE_VALUES + 1, round(variant.size * (1 - variant.masked)))
        tokenizer = variant.model_dump(include={"builder", "pretokenizer"}) | {"size": usable}
        is_bpe = variant.builder == "bpe" and not variant.masked
        labels = replace(at_home, variant=name, flops=budget, compression=variant.expected_rate, is_bpe=is_bpe)
        curves.append(curve := _curve(settings, planner, home, labels, variant.size, tokenizer=tokenizer))
        tokens = curve.runs[0].segmentation
        assert tokens
        planner.guesses[tokens.id] = variant.expected_rate
        curve.labels = replace(curve.labels, learned_from=planner.learned_from(tokens))
    if not curves:
        raise UserError(f"{WHERE}: there is nothing to train. Give `patches` a rate, or subwords and subword_budgets.")
    for budget in settings.budgets if settings.plain_bytes else ():
        labels = replace(at_home, variant=PLAIN, flops=budget, compression=1.0)
        curves.append(_curve(settings, planner, home, labels))
    first = [entry for curve in curves for entry in curve.entries(curve.chosen, 0)]
    rounds = [[*first, *extras.values(), *_parities(settings, planner)]]
    for extension in range(1, settings.extensions + 1):
        rounds.append([entry for curve in curves for entry in curve.entries(_extend(curve, planner), extension)])
    return rounds
