"""Plans what `evaluate` asks for: measures of a study's models, which change no run."""

from dataclasses import replace
from pathlib import Path

from bytelab.config.parts import MEASURES, label
from bytelab.config.plugins import is_plugin
from bytelab.config.schema import Evaluate, Task
from bytelab.config.specs import DownloadSpec, LocalFile, MeasureSpec, Part, RunSpec
from bytelab.errors import UserError
from bytelab.measures.tasks import read_pairs, read_questions
from bytelab.studies import sources
from bytelab.studies.labels import Labels, Role
from bytelab.studies.planning import Entry, Planner, Round, point_name

LOSS, PIECES, BREAKDOWN, ROBUSTNESS = "bpb", "pieces", "breakdown", "robustness"
_EVALUATED = (Role.ARM, Role.OTHER_RECIPE, Role.MODEL, Role.GRID)


def _files(task: Task, kind: str, planner: Planner, where: str) -> tuple[LocalFile | DownloadSpec, ...]:
    if task.git:
        return (sources.git_spec(task.git),)
    paths = sorted({path for pattern in task.files for path in sources.matching_files(pattern, where)})
    for path in paths:  # a wrong format is found before anything trains
        (read_pairs if kind == "pairs" else read_questions)(Path(path), limit=1)
    return tuple(sorted((sources.local_file(path, where, planner.cache) for path in paths), key=lambda f: f.sha256))


def _require_names(evaluate: Evaluate, where: str) -> None:
    names = [LOSS, PIECES, BREAKDOWN, ROBUSTNESS, *evaluate.corpora, *evaluate.pairs, *evaluate.choices]
    names += map(label, evaluate.measures)
    for name in (name for name in names if names.count(name) > 1):
        raise UserError(f"{where}: two measures would be called {name} in the tables. Rename one.")
    for name in (name for name in evaluate.measures if not is_plugin(name)):
        raise UserError(f"{where}.measures: {name} is not a Python file. Ours have keys of their own in `evaluate`.")


def measure_entry(of: Entry, name: str, spec: MeasureSpec, corpus: str | None = None) -> Entry:
    """`corpus` is for a loss on that one's test text."""
    labels = of.labels
    arm = labels.arm or point_name(labels.builder, labels.method, labels.variant, rate=labels.compression)
    block = point_name(labels.language or labels.corpus, labels.recipe, level=labels.level or None, flops=labels.flops)
    if labels.level is not None and labels.corpus:  # two corpora may be of one language
        block = point_name(labels.corpus, labels.recipe, level=labels.level or None)
    own = Labels(Role.MEASURE, corpus, arm=arm, block=block, measure=name, run=spec.run.id, seed=spec.run.seed)
    own = replace(own, grid=labels.grid, learned_from=labels.learned_from)
    return Entry(spec, own, point_name(of.point, name, seed=spec.run.seed))


def evaluations(entries: Round, evaluate: Evaluate, planner: Planner, where: str) -> Round:
    _require_names(evaluate, where)
    corpora = {name: planner.corpus(name, f"{where}.corpora") for name in evaluate.corpora}
    tasks = [
        (name, task, Part.of(kind, limit=task.limit), _files(task, kind, planner, f"{where}.{kind}.{name}"))
        for kind, own in (("pairs", evaluate.pairs), ("choices", evaluate.choices))
        for name, task in own.items()
    ]
    plugins = {label(name): MEASURES.find(name, f"{where}.measures") for name in evaluate.measures}
    planned = []
    for entry in entries:
        if not isinstance(run := entry.spec, RunSpec) or entry.labels.role not in _EVALUATED or run.corpus.doubled:
            continue
        languages = planner.config.language_of(entry.labels.corpus or "").split("+")
        specs = {name: MeasureSpec(run, Part("corpus"), corpus) for name, corpus in corpora.items()}
        for name, task, part, files in tasks:
            if task.language in (None, *languages):
                specs[name] = MeasureSpec(run, part, files=files)
        if evaluate.perturbations:
            specs[ROBUSTNESS] = MeasureSpec(run, Part.of(ROBUSTNESS, kinds=sorted(evaluate.perturbations)), run.corpus)
        if evaluate.breakdown:
            specs[BREAKDOWN] = MeasureSpec(run, Part(BREAKDOWN), run.corpus)
        specs |= {name: MeasureSpec(run, part) for name, part in plugins.items()}
        planned += [measure_entry(entry, name, spec, name if name in corpora else None) for name, spec in specs.items()]
    have = {entry.spec.id for entry in entries}
    return planned + [each for each in map(planner.origins, corpora) if planned and each.spec.id not in have]
