"""What a spec will take, estimated from the spec alone. The figures are cautious, since a scheduler enforces them."""

import math
from dataclasses import dataclass
from pathlib import Path

from bytelab.config import specs
from bytelab.config.identity import Spec
from bytelab.families.family import row_flops, total_parameters
from bytelab.model.counts import PASSES
from bytelab.reading import COMPRESSED_SUFFIXES
from bytelab.studies.planning import Planner
from bytelab.studies.sources import WIKIPEDIA_BYTES
from bytelab.train.placement import GPU_FLOPS_PER_SECOND, STATE_BYTES, gpu_bytes, row_bytes
from bytelab.train.shape import expected_bytes, shape_of

_FLOPS_PER_SECOND = {"cpu": 40e9, "cuda": GPU_FLOPS_PER_SECOND}
_SECONDS_PER_POSITION = {"cpu": 8e-6, "cuda": 5e-8}
_START_SECONDS = {"cpu": 2, "cuda": 5}
_TEXT_BYTES_PER_SECOND = 2e6
_UNKNOWN_BYTES = 1 << 30
BASE_MEMORY_MB = 2000
BUILDER_MEMORY_MB = 4000  # which even a little text can need, if it has no spaces


@dataclass(frozen=True)
class Cost:
    seconds: float
    memory_mb: int = BASE_MEMORY_MB  # on each node, like cpus
    disk_bytes: float = 0
    flops: float = 0
    text_bytes: float = 0  # that a run reads
    gpus: int = 0
    cpus: int = 1
    nodes: int = 1
    gpu_bytes: float = 0


class Costs:
    def __init__(self, planner: Planner) -> None:
        self.planner, self.device = planner, planner.config.training.device
        self._known: dict[str, Cost] = {}
        self._train_bytes: dict[str, float | None] = {}
        self._piece_bytes: dict[str | None, float] = {}

    def train_bytes(self, corpus: specs.CorpusSpec) -> float | None:
        """Measured if the corpus is built; otherwise a guess, or None for a URL."""
        if corpus.id not in self._train_bytes:
            record = self.planner.store.record(corpus)
            self._train_bytes[corpus.id] = record["splits"]["train"]["bytes"] if record else _guess_train_bytes(corpus)
        return self._train_bytes[corpus.id]

    def _bytes_per_piece(self, segmentation: specs.SegmentationSpec | None) -> float:
        key = segmentation.id if segmentation else None
        if key not in self._piece_bytes:
            self._piece_bytes[key] = self.planner.bytes_per_piece(segmentation)
        return self._piece_bytes[key]

    def of(self, spec: Spec) -> Cost:
        if spec.id not in self._known:
            self._known[spec.id] = self._estimate(spec)
        return self._known[spec.id]

    def run(self, spec: specs.RunSpec, bytes_per_piece: float) -> Cost:
        shape, parameters = shape_of(spec, bytes_per_piece), total_parameters(spec.model)
        rows = shape.steps * spec.batch_rows
        passes = 2 if shape.flops.local else 1
        seconds = rows * (shape.flops.total + shape.padding_flops) / _FLOPS_PER_SECOND[self.device]
        seconds += rows * shape.positions * passes * _SECONDS_PER_POSITION[self.device] + _START_SECONDS[self.device]
        place, on_gpu = spec.placement, self.device == "cuda"
        if on_gpu:  # each process builds the model, or reads a checkpoint, on the host first
            memory = 6e9 + 16 * parameters
        else:
            memory = STATE_BYTES * parameters + 3 * spec.batch_rows * row_bytes(spec.model, shape, False)
        processes = place.gpus // place.nodes
        return Cost(
            seconds / place.gpus,
            processes * (BASE_MEMORY_MB + math.ceil(memory / 1e6)),
            disk_bytes=4 * parameters,
            flops=rows * shape.flops.total,
            text_bytes=expected_bytes(spec, shape),
            gpus=place.gpus * on_gpu,
            cpus=processes * (2 if on_gpu else 1),
            nodes=place.nodes,
            gpu_bytes=gpu_bytes(spec, shape) * on_gpu,
        )

    def _estimate(self, spec: Spec) -> Cost:
        if isinstance(spec, specs.RunSpec):
            return self.run(spec, self._bytes_per_piece(spec.training_segmentation or spec.segmentation))
        corpus = spec.run.corpus if isinstance(spec, specs.EntropySpec) else getattr(spec, "corpus", spec)
        size = self.train_bytes(corpus) or _UNKNOWN_BYTES if isinstance(corpus, specs.CorpusSpec) else 0
        match spec:
            case specs.DownloadSpec():
                return Cost(60, disk_bytes=(spec.max_bytes or 15e6) / 3)
            case specs.CorpusSpec():
                return Cost(size / _TEXT_BYTES_PER_SECOND, disk_bytes=size)
            case specs.SegmentationSpec():
                return Cost(size / _TEXT_BYTES_PER_SECOND, disk_bytes=12 * size / self._bytes_per_piece(spec))
            case specs.EntropySpec():
                flops = (
                    2 * size * row_flops(spec.run.model, spec.run.context_bytes).total / PASSES / spec.run.context_bytes
                )
                seconds = flops / _FLOPS_PER_SECOND[self.device] + size * _SECONDS_PER_POSITION[self.device]
                return Cost(seconds, 2 * BASE_MEMORY_MB, 8 * size, gpus=int(self.device == "cuda"))
            case specs.OriginSpec():  # a corpus that was stored without them is built again
                store = self.planner.store
                is_again = store.has(spec.corpus) and not (store.folder(spec.corpus) / specs.ORIGINS).exists()
                return Cost(2 + is_again * size / _TEXT_BYTES_PER_SECOND)
            case specs.MeasureSpec():  # a forward pass is a third of a step, but these are slower
                run = self.of(spec.run)
                read = _task_bytes(spec) or spec.run.eval_bytes * (1 + len(spec.measure.options.get("kinds", ())))
                seconds = 0.5 + run.seconds * max(1, run.gpus) * read / run.text_bytes
                return Cost(seconds, run.memory_mb, gpus=min(1, run.gpus))
            case specs.TrialSpec():
                return Cost(30, 2 * BASE_MEMORY_MB)
            case specs.CountingSpec():
                return Cost(10 + 4e-6 * spec.train_bytes, BASE_MEMORY_MB + math.ceil(120e-6 * spec.train_bytes))
            case specs.VocabularySpec():
                megabytes = min(size, spec.sample_bytes) / 1e6
                seconds = 60 + 30 * megabytes if spec.builder.name in ("sage", "optimal") else 10 + megabytes
                return Cost(
                    seconds, max(BUILDER_MEMORY_MB, BASE_MEMORY_MB + math.ceil(100 * megabytes)), 60 * spec.size
                )
        return Cost(2 + min(size, 200e6) / 2e7, 2 * BASE_MEMORY_MB)


def _guess_train_bytes(corpus: specs.CorpusSpec) -> float | None:
    size: float | None
    if corpus.mix:
        sizes = [(_guess_train_bytes(part) or _UNKNOWN_BYTES) / share for part, share in corpus.mix]
        return min([*sizes, corpus.max_train_bytes or math.inf])
    if corpus.member:
        size = next(known for language, known in WIKIPEDIA_BYTES.items() if f"_{language}-" in corpus.member)
    elif corpus.download:
        size = corpus.download.max_bytes
    else:
        paths = [Path(file.path) for file in corpus.files]
        packed = {*COMPRESSED_SUFFIXES, ".parquet"}
        size = sum(path.stat().st_size * (3.5 if path.suffix.lower() in packed else 1) for path in paths)
    if size is None:
        return corpus.max_train_bytes
    size -= 2 * min(corpus.held_out_share * size, corpus.max_held_out_bytes)
    return min(size, corpus.max_train_bytes or size) * (2 if corpus.doubled else 1)


def _task_bytes(spec: specs.MeasureSpec) -> float:
    """A task that is not fetched yet counts as BLiMP does."""
    limit = spec.measure.options.get("limit") or math.inf
    sizes = [Path(each.path).stat().st_size / 2 if isinstance(each, specs.LocalFile) else 7e6 for each in spec.files]
    return min(sum(sizes), 7000 * limit)
