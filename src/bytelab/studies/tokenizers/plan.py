"""A vocabulary for each corpus, builder and size, scored on test text."""

from itertools import product

from bytelab.config.parts import label
from bytelab.config.schema import Tokenizers
from bytelab.config.specs import OriginSpec, ScoreSpec
from bytelab.studies.planning import Entry, Planner, Round


def plan(settings: Tokenizers, planner: Planner) -> list[Round]:
    entries = []
    for name, builder, size in product(settings.corpora, settings.builders, settings.sizes):
        corpus = planner.corpus(name, "studies.tokenizers.corpora")
        vocabulary = planner.vocabulary(corpus, builder, size, "studies.tokenizers.builders")
        labels = {"corpus": name, "language": planner.language(name), "builder": label(builder), "size": size}
        entries.append(Entry(ScoreSpec(corpus, vocabulary, origins=OriginSpec(corpus)), {"role": "score", **labels}))
    return [entries]
