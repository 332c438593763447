"""Every vocabulary under every method that it supports: scored, and for some, trained on."""

from collections.abc import Iterator
from itertools import product

from bytelab.config.parts import label, method_part
from bytelab.config.revisions import own_method, supports
from bytelab.config.schema import Inference
from bytelab.config.specs import OriginSpec, Part, ScoreSpec, VocabularySpec
from bytelab.errors import UserError
from bytelab.studies.planning import Entry, Planner, Round

WHERE = "studies.inference"


def _methods(builder: str, listed: list[str], where: str) -> Iterator[tuple[str, Part | None]]:
    """The builder's own method always, as the others are compared with it."""
    for name in dict.fromkeys([own_method(builder), *listed]):
        part = method_part(name, where)
        if supports(builder, name):
            yield name, None if name == own_method(builder) else part


def _scores(settings: Inference, planner: Planner, name: str) -> Round:
    corpus, language = planner.corpus(name, f"{WHERE}.corpora"), planner.language(name)
    morphology = tuple(
        (title, planner.resource(resource, f"{WHERE}.morphology.{language}.{title}"))
        for title, resource in settings.morphology.get(language, {}).items()
        if not resource.is_absent
    )
    decisions = settings.lexical_decision.get(language)
    lexical = None
    if decisions and not decisions.is_absent:
        lexical = planner.resource(decisions, f"{WHERE}.lexical_decision.{language}")
    entries = [planner.origins(name)]

    def add(vocabulary: VocabularySpec, part: Part | None, **labels: object) -> None:
        labels = {"role": "score", "corpus": name, "language": language, **labels, "own": part is None}
        entries.append(Entry(ScoreSpec(corpus, vocabulary, part, morphology, lexical, OriginSpec(corpus)), labels))

    for size, builder in product(settings.sizes, settings.builders):
        vocabulary = planner.vocabulary(corpus, builder, size, f"{WHERE}.builders", sample_bytes=settings.sample_bytes)
        for method, part in _methods(builder, settings.methods, f"{WHERE}.methods"):
            add(vocabulary, part, builder=label(builder), method=label(method), published=False)
    for title, source in settings.published.items():
        vocabulary = planner.published(source, f"{WHERE}.published.{title}")
        add(vocabulary, None, builder=title, method=None, published=True)
        # What else it supports is unknown until it is fetched.
        for method in (method for method in settings.methods if supports("published", method)):
            add(vocabulary, method_part(method), builder=title, method=label(method), published=True)
    return entries


def _models(settings: Inference, planner: Planner) -> Round:
    if not (models := settings.models):
        return []
    name = models.corpus or settings.corpora[0]
    if name not in settings.corpora or models.size not in settings.sizes:
        raise UserError(f"{WHERE}.models: its corpus and size must be among the study's, so that they have scores.")
    corpus, entries = planner.corpus(name, f"{WHERE}.models.corpus"), []
    for builder in settings.builders:
        vocabulary = planner.vocabulary(corpus, builder, models.size, WHERE, sample_bytes=settings.sample_bytes)
        for method, _ in _methods(builder, models.methods, f"{WHERE}.models.methods"):
            if method not in (own_method(builder), *settings.methods):
                raise UserError(f"{WHERE}.models.methods: {method} has no scores. Add it to {WHERE}.methods.")
            labels = {"corpus": name, "builder": label(builder), "method": label(method), "size": models.size}
            entries += planner.subword_runs(planner.subwords(corpus, vocabulary, method, WHERE), models, labels)
    return entries


def plan(settings: Inference, planner: Planner) -> list[Round]:
    scores = [entry for name in settings.corpora for entry in _scores(settings, planner, name)]
    return [scores + _models(settings, planner)]
