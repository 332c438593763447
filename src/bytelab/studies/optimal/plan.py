"""Each builder at each size, measured against the optimal builder's bound; and a model for each at one size."""

from itertools import product

from bytelab.config.parts import label
from bytelab.config.schema import Optimal
from bytelab.config.specs import CompressionSpec, OriginSpec
from bytelab.errors import UserError
from bytelab.studies.planning import Entry, Planner, Round

WHERE = "studies.optimal"


def plan(settings: Optimal, planner: Planner) -> list[Round]:
    corpus = planner.corpus(settings.corpus, f"{WHERE}.corpus")
    other = planner.corpus(settings.other_domain, f"{WHERE}.other_domain") if settings.other_domain else None
    entropies = planner.entropies(corpus, settings.entropy_model) if "entropy" in settings.builders else None
    if settings.models and settings.models.size not in settings.sizes:
        raise UserError(f"{WHERE}.models.size: it must be one of the study's sizes, {settings.sizes}.")
    options: dict[str, dict[str, object]] = {
        "optimal": {"rounds": settings.rounds, "gap": settings.gap},
        "entropy": {"entropies": entropies},
    }
    entries = [Entry(entropies.run, {"role": "entropy model"})] if entropies else []
    entries += [planner.origins(name) for name in dict.fromkeys([settings.corpus, settings.other_domain]) if name]
    origins = tuple(OriginSpec(each) for each in (corpus, other) if each)
    for size, builder in product(settings.sizes, dict.fromkeys(["optimal", "bpe", *settings.builders])):
        own = {"sample_bytes": settings.sample_bytes, **options.get(builder, {})}
        vocabulary = planner.vocabulary(corpus, builder, size, f"{WHERE}.builders", **own)
        labels = {"corpus": settings.corpus, "builder": label(builder), "size": size}
        entries.append(Entry(CompressionSpec(vocabulary, other, entropies, origins), {"role": "compression", **labels}))
        if builder == "optimal":
            entries.append(Entry(vocabulary, {"role": "bound", **labels}))
        if settings.models and size == settings.models.size:
            entries += planner.subword_runs(planner.subwords(corpus, vocabulary, None, WHERE), settings.models, labels)
    return [entries]
