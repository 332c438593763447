"""Applies a segmentation's spec to text, and stores the result for a whole corpus."""

from collections.abc import Callable
from contextlib import ExitStack

import numpy as np

from bytelab.config.records import SegmentationRecord, SegmentedSplit
from bytelab.config.specs import SPLITS, EntropySpec, SegmentationSpec, VocabularySpec
from bytelab.corpus.text import Text, load_text, mapped
from bytelab.segment import patchers
from bytelab.segment.encoder import Encoder
from bytelab.segment.formats import load_vocabulary
from bytelab.segment.segmentation import Segmentation
from bytelab.segment.vocabulary import Vocabulary
from bytelab.store import Store, Workplace

CHUNK_BYTES = 8 << 20
MAX_LOST = 20
CALIBRATION_BYTES = 64 << 20
# Takes a text and its position in the split.
Segmenter = Callable[[Text, int], Segmentation]


def stored_vocabulary(store: Store, spec: VocabularySpec) -> Vocabulary:
    return load_vocabulary(store.folder(spec) / store.require(spec)["file"], spec.given_pretokenizer)


def stored_bits(store: Store, spec: EntropySpec, split: str, measure: str) -> np.ndarray:
    """`measure` is entropy or surprisal, per byte."""
    store.require(spec)
    return mapped(store.folder(spec) / f"{split}.{measure}.bin", "<f4")


def _threshold(spec: SegmentationSpec, store: Store) -> float:
    assert spec.entropies and spec.rate
    sample = load_text(store, spec.corpus, "train").head(CALIBRATION_BYTES)
    entropies = stored_bits(store, spec.entropies, "train", "entropy")
    return patchers.calibrate(sample, entropies[: len(sample.data)], spec.rate)


def segmenter(spec: SegmentationSpec, store: Store, split: str) -> tuple[Segmenter, SegmentationRecord]:
    """The function that segments that split, and facts for the record, which it adds to as it goes."""
    seed = SPLITS.index(split)
    if spec.vocabulary:
        vocabulary = stored_vocabulary(store, spec.vocabulary)
        encoder = Encoder(vocabulary, spec.method, seed=seed)
        facts: SegmentationRecord = {"symbols": len(vocabulary), "lost": []}

        def segment(text: Text, position: int) -> Segmentation:
            batch = encoder.encoded(text, position)
            facts["lost"] = list(dict.fromkeys([*facts["lost"], *encoder.lost(batch)]))[:MAX_LOST]
            return encoder.segmentation(batch)

        return segment, facts
    if spec.like:
        rate = store.require(spec.like)["splits"]["train"]["bytes_per_piece"]
        return lambda text, position: patchers.at_random(text, rate, position * len(SPLITS) + seed), {}
    if spec.entropies:
        bits, threshold = stored_bits(store, spec.entropies, split, "entropy"), _threshold(spec, store)
        facts = {"threshold_bits": threshold}
        return lambda text, at: patchers.by_entropy(text, bits[at : at + len(text.data)], threshold), facts
    if stride := spec.rate:
        return lambda text, _: patchers.by_stride(text, stride), {}
    return lambda text, _: patchers.after_whitespace(text), {}


def build_segmentation(spec: SegmentationSpec, place: Workplace) -> SegmentationRecord:
    store, folder = place.store, place.folder
    splits: dict[str, SegmentedSplit] = {}
    lost: list[str] = []
    for split in SPLITS:
        text, pieces = load_text(store, spec.corpus, split), 0
        segment, facts = segmenter(spec, store, split)
        with ExitStack() as files:
            starts = files.enter_context((folder / f"{split}.starts.bin").open("wb"))
            ids = files.enter_context((folder / f"{split}.ids.bin").open("wb")) if spec.vocabulary else None
            for position, chunk in text.chunks(CHUNK_BYTES):
                segmentation = segment(chunk, position)
                pieces += len(segmentation)
                starts.write((segmentation.starts + position).astype("<i8").tobytes())
                if ids and segmentation.ids is not None:
                    ids.write(segmentation.ids.astype("<i4").tobytes())
        splits[split] = {"pieces": pieces, "bytes_per_piece": len(text.data) / max(1, pieces)}
        lost = list(dict.fromkeys([*lost, *facts.get("lost", [])]))[:MAX_LOST]
    if spec.vocabulary:
        facts["lost"], facts["lossless"] = lost, not lost
    return {"splits": splits, **facts}
