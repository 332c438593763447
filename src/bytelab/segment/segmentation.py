"""Where the pieces of a text start. Models, patchers, priors and scores all read this one type."""

import itertools
from dataclasses import dataclass

import numpy as np

from bytelab.config.specs import SegmentationSpec
from bytelab.corpus.text import Text, mapped
from bytelab.store import Store


@dataclass(frozen=True)
class Segmentation:
    """A piece runs to the next one's start."""

    starts: np.ndarray  # int64 [pieces], positions in the text, ascending
    ids: np.ndarray | None = None  # int32 [pieces]

    def __len__(self) -> int:
        return len(self.starts)

    def document_offsets(self, text: Text) -> np.ndarray:
        """For each document its first piece, and last the number of pieces in the text."""
        return np.searchsorted(self.starts, text.offsets)

    def pieces(self, text: Text) -> list[list[bytes]]:
        """A document has none if a tokenizer has dropped all of it."""
        spans = itertools.pairwise(self.document_offsets(text).tolist())
        return [
            list(Text(text.data, np.append(self.starts[first:stop], end)))
            for (first, stop), end in zip(spans, text.offsets[1:], strict=True)
        ]


def load_segmentation(store: Store, spec: SegmentationSpec, split: str) -> Segmentation:
    store.require(spec)
    ids = store.folder(spec) / f"{split}.ids.bin"
    starts = mapped(store.folder(spec) / f"{split}.starts.bin", "<i8")
    return Segmentation(starts, mapped(ids, "<i4") if ids.exists() else None)
