"""In rounds: the segmentations, whose lengths decide what a step costs; any sweeps; then every arm."""

from dataclasses import replace
from functools import partial
from typing import cast

from bytelab.config.specs import MeasureSpec, Part, PremiumSpec, RunSpec
from bytelab.errors import unknown
from bytelab.families.family import family_of, tokens_of
from bytelab.studies.arms import require_a_step
from bytelab.studies.compare.grid import arm_at, check_grid, points
from bytelab.studies.compare.runs import Runs
from bytelab.studies.compare.settings import Settings
from bytelab.studies.evaluating import PIECES, evaluations, measure_entry
from bytelab.studies.labels import Labels, Role
from bytelab.studies.planning import MIN_STEPS, Entry, Planner, Round, point_name
from bytelab.studies.sweeps import swept
from bytelab.train.shape import shape_of


def evaluated_corpora(settings: Settings, planner: Planner) -> list[str]:
    """The parts of a mixture, and whatever else the config names."""
    for name in settings.evaluate.corpora:
        planner.corpus(name, "evaluate.corpora")
    return list(dict.fromkeys([*planner.config.corpora[settings.corpus].mix, *settings.evaluate.corpora]))


def _pieces(settings: Settings, entry: Entry) -> Round:
    run = cast(RunSpec, entry.spec)
    if run.seed != settings.seeds[0] or not (run.segmentation or family_of(run.model).bytes_per_patch):
        return []
    return [measure_entry(entry, PIECES, MeasureSpec(run, Part.of(PIECES, sentence=settings.sentence), run.corpus))]


def _premiums(settings: Settings, planner: Planner, entry: Entry, where: str) -> Round:
    """For the corpora that have a parallel text. Patches are no tokens, so a model of those has none."""
    run, corpora = cast(RunSpec, entry.spec), planner.config.corpora
    names = [name for name in evaluated_corpora(settings, planner) if corpora[name].parallel]
    tokens, family = tokens_of(run), family_of(run.model)
    if len(names) < 2 or run.seed != settings.seeds[0] or family.uses_patches or family.bytes_per_patch:
        return []
    spec = PremiumSpec(planner.parallel(names, where))
    if tokens:
        spec = replace(spec, vocabulary=tokens.vocabulary, method=tokens.method)
    return [Entry(spec, replace(entry.labels, role=Role.PREMIUM, corpora=names, seed=None), entry.point)]


def _entries(run: RunSpec, labels: Labels, point: str, seeds: list[int], learning_rate: float) -> Round:
    run = replace(run, optimizer=replace(run.optimizer, learning_rate=learning_rate))
    point = point_name(point, sweep=learning_rate) if labels.role == Role.SWEEP else point
    return [Entry(replace(run, seed=seed), replace(labels, seed=seed), point) for seed in seeds]


def plan(settings: Settings, planner: Planner, where: str) -> list[Round]:
    runs = Runs(settings, planner, planner.corpus(settings.corpus, f"{where}.corpus"))
    for key, names in (("baseline", [settings.baseline_arm]), ("expect", settings.expect)):
        for name in set(names) - settings.arms.keys():
            raise unknown("arm", name, settings.arms, f"{where}.{key}")
    check_grid(settings, where)
    segmentations, sweeps, arms = dict[str, Entry](), list[Entry](), list[Entry]()
    for point in points(settings):
        chosen = {name: arm_at(settings, name, point, where) for name in settings.arms}
        drafts = {name: runs.of(arm, f"{where}.arms.{name}") for name, arm in chosen.items()}
        baseline = drafts[settings.baseline_arm]
        budget = runs.spent(baseline, baseline.steps or 0)
        for name, arm in chosen.items():
            has_own_length = name != settings.baseline_arm and getattr(settings.arms[name], "steps", None)
            run = drafts[name] if has_own_length else runs.matched(drafts[name], budget)
            bytes_per_piece = planner.bytes_per_piece(run.training_segmentation or run.segmentation)
            run, steps = planner.placed(run, bytes_per_piece), shape_of(run, bytes_per_piece).steps
            named = point_name(name, **point)
            if steps < min(MIN_STEPS, baseline.steps or 0):
                planner.warnings.append(
                    f"{where}: at equal {settings.equal}, {named} gets about {steps:,} steps to the baseline's "
                    f"{baseline.steps:,}, too few to mean anything. Its size and {run.model.outputs:,} outputs make "
                    "a step that costly. Raise `steps` or `scale`, or set `equal: bytes`."
                )
            require_a_step(run.interventions, steps, f"{where}.arms.{name}")
            for spec in filter(None, (run.segmentation, run.training_segmentation)):
                segmentations.setdefault(spec.id, Entry(spec, Labels(Role.SEGMENTATION, arm=name)))
            labels = Labels(
                Role.ARM, settings.corpus, planner.config.language_of(settings.corpus), arm=name, grid=point
            )
            labels = replace(labels, learned_from=planner.learned_from(run.segmentation))
            learning_rate = run.optimizer.learning_rate
            if arm.sweep:
                runs_at = partial(_entries, run, replace(labels, role=Role.SWEEP), named, arm.sweep.seeds)
                learning_rate, tried = swept(arm.sweep, runs_at, planner.store, learning_rate)
                sweeps += tried
            arms += _entries(run, labels, named, settings.seeds, learning_rate)
    arms += [each for entry in arms for each in _pieces(settings, entry) + _premiums(settings, planner, entry, where)]
    arms.append(planner.origins(settings.corpus))
    evaluate = settings.evaluate.model_copy(update={"corpora": evaluated_corpora(settings, planner)})
    arms += evaluations(arms, evaluate, planner, f"{where}.evaluate")
    return [entries for entries in (list(segmentations.values()), sweeps, arms) if entries]
