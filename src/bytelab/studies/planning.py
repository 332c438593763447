"""What every study's plan is made with.

A plan is a list of rounds. A round may depend on the records of earlier ones; while those are missing it holds
its best guess, so that a whole plan can be costed before anything runs.
"""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from bytelab.config.identity import Spec
from bytelab.config.parts import builder_part, method_part
from bytelab.config.revisions import own_method, supports
from bytelab.config.schema import Config, Models, Resource, SmallModel, Training
from bytelab.config.specs import (
    BYTE_VALUES,
    CorpusSpec,
    DownloadSpec,
    EntropySpec,
    LocalFile,
    ModelSpec,
    Optimizer,
    OriginSpec,
    Part,
    RunSpec,
    SegmentationSpec,
    VocabularySpec,
)
from bytelab.errors import UserError, unknown
from bytelab.model.counts import shape_of
from bytelab.model.ladder import model_of
from bytelab.model.placement import place
from bytelab.store import Store
from bytelab.studies import sources

GUESSED_SUBWORD_BYTES = 3.5
GUESSED_PUBLISHED_SIZE = 100_000


@dataclass(frozen=True)
class Entry:
    """A spec, and what its study calls it. Labels never enter an id."""

    spec: Spec
    labels: dict[str, Any]


Round = list[Entry]


class Planner:
    def __init__(self, config: Config) -> None:
        self.config = config
        self.store = Store(Path(config.store))
        self.cache = self.store.root / "cache"
        self.corpora: dict[str, CorpusSpec] = {}
        self.guessed_rates: dict[str, float] = {}  # by segmentation id, until the rate is measured

    def corpus(self, name: str, where: str) -> CorpusSpec:
        if name not in self.config.corpora:
            raise unknown("corpus", name, self.config.corpora, where)
        if name not in self.corpora:
            self.corpora[name] = sources.corpus_spec(self.config.corpora[name], f"corpora.{name}", self.cache)
        return self.corpora[name]

    def language(self, corpus: str) -> str:
        return self.config.corpora[corpus].language

    def resource(self, resource: Resource, where: str) -> LocalFile | DownloadSpec:
        return sources.resource_spec(resource, where, self.cache)

    def vocabulary(self, corpus: CorpusSpec, builder: str, size: int, where: str, **options: Any) -> VocabularySpec:
        if builder == "entropy" and "entropies" not in options:
            raise UserError(f"{where}: the entropy builder needs a byte model, which only the optimal study trains.")
        if builder == "wordpiece" and size < 512:
            raise UserError(f"{where}: WordPiece holds each byte twice. Ask for 512 tokens or more.")
        fields = {key: options.pop(key) for key in ("sample_bytes", "entropies") if key in options}
        return VocabularySpec(builder_part(builder, where, **options), corpus, size, **fields)

    def published(self, source: str, where: str) -> VocabularySpec:
        is_file = Path(source).exists() or source.lower().endswith((".json", ".model"))
        file = self.resource(Resource(file=source), where) if is_file else DownloadSpec("tokenizer", source)
        return VocabularySpec(Part("published"), published=file)

    def symbols(self, tokens: SegmentationSpec | None) -> int:
        """A published vocabulary's size is a guess until it is fetched, so a plan must build it in an earlier round."""
        if not (tokens and tokens.vocabulary):
            return BYTE_VALUES
        return tokens.vocabulary.size or (self.store.record(tokens.vocabulary) or {}).get(
            "size", GUESSED_PUBLISHED_SIZE
        )

    def origins(self, name: str) -> Entry:
        """An analysis needs it in order to resample the test text's source documents."""
        return Entry(
            OriginSpec(self.corpora[name]), {"role": "origins", "corpus": name, "language": self.language(name)}
        )

    def subwords(
        self, corpus: CorpusSpec, vocabulary: VocabularySpec, method: str | None, where: str
    ) -> SegmentationSpec:
        builder = vocabulary.builder.name
        part = None if method in (None, own_method(builder)) else method_part(method or "", where)
        if vocabulary.published:  # what it supports is unknown until it is fetched
            part = method_part(method, where) if method else None
        elif part and not supports(builder, part.name):
            raise UserError(f"{where}: a {builder} vocabulary cannot be split by {method}. Try {own_method(builder)}.")
        return SegmentationSpec(corpus, "vocabulary", vocabulary, part)

    def run(
        self,
        corpus: CorpusSpec,
        model: ModelSpec,
        learning_rate: float,
        training: Training | None = None,
        **fields: Any,
    ) -> RunSpec:
        training = training or self.config.training
        optimizer = Optimizer(
            learning_rate,
            training.weight_decay,
            training.warmup_share,
            training.decay_share,
            name=training.optimizer,
            betas=training.betas,
            momentum=training.momentum if training.optimizer == "muon" else Optimizer.momentum,
            schedule=training.schedule,
            embedding_rate_factor=training.embedding_rate_factor,
        )
        return RunSpec(
            corpus,
            replace(model, rope_base=training.rope_base),
            optimizer,
            eval_bytes=training.eval_bytes,
            precision=training.precision or ("bf16" if training.device == "cuda" else "fp32"),
            curve_points=training.curve_points,
            **fields,
        )

    def placed(self, run: RunSpec, rate: float = 1.0) -> RunSpec:
        """The last touch to a run, once its model and segmentation are settled."""
        return replace(run, placement=place(run, shape_of(run, rate), self.config.training, self.config.cluster))

    def small_run(
        self,
        corpus: CorpusSpec,
        small: SmallModel,
        seed: int = 0,
        tokens: SegmentationSpec | None = None,
        training: Training | None = None,
    ) -> RunSpec:
        """A byte model, or with `tokens` the same trunk for the same steps over those."""
        model = model_of(small, self.config.training.width_per_scale, self.symbols(tokens))
        shapes = {"context_bytes": small.context_bytes, "batch_rows": small.batch_rows, "steps": small.steps}
        return self.placed(
            self.run(corpus, model, small.learning_rate, training, seed=seed, segmentation=tokens, **shapes)
        )

    def subword_runs(self, tokens: SegmentationSpec, models: Models, labels: dict[str, Any]) -> Round:
        return [
            Entry(self.small_run(tokens.corpus, models, seed, tokens), {"role": "model", **labels, "seed": seed})
            for seed in models.seeds
        ]

    def entropies(self, corpus: CorpusSpec, small: SmallModel) -> EntropySpec:
        return EntropySpec(self.small_run(corpus, small))

    def guessed_rate(self, segmentation: SegmentationSpec | None) -> float:
        """Bytes per piece, as far as the config says."""
        if segmentation is None:
            return 1.0
        return segmentation.rate or self.guessed_rates.get(segmentation.id, GUESSED_SUBWORD_BYTES)

    def rate(self, segmentation: SegmentationSpec | None) -> float:
        """Bytes per piece: measured if the segmentation is built, else a guess."""
        record = segmentation and self.store.record(segmentation)
        return record["splits"]["train"]["bytes_per_piece"] if record else self.guessed_rate(segmentation)
