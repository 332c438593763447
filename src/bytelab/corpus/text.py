"""Documents as one array of bytes."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self, cast

import numpy as np

from bytelab.config.specs import CorpusSpec
from bytelab.errors import UserError
from bytelab.store import Key, Store


def mapped(path: Path, dtype: str) -> np.ndarray:
    """A read-only array over a raw little-endian file."""
    return np.asarray(np.memmap(path, dtype, mode="r")) if path.stat().st_size else np.empty(0, dtype)


def as_bytes(document: str | bytes) -> bytes:
    try:
        return document.encode() if isinstance(document, str) else document
    except UnicodeEncodeError as error:
        raise UserError(
            f"The text holds half of a surrogate pair at character {error.start}, which is no character. Remove it."
        ) from None


@dataclass(frozen=True)
class Text:
    """Document i is `data[offsets[i]:offsets[i + 1]]`. Nothing stands between documents."""

    data: np.ndarray  # uint8 [bytes]
    offsets: np.ndarray  # int64 [documents + 1]

    @classmethod
    def of(cls, documents: Iterable[str | bytes]) -> Self:
        if isinstance(documents, str | bytes):
            documents = [documents]
        encoded = [as_bytes(document) for document in documents]
        return cls(np.frombuffer(b"".join(encoded), np.uint8), np.cumsum([0, *map(len, encoded)], dtype=np.int64))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __iter__(self) -> Iterator[bytes]:
        bounds = self.offsets.tolist()
        return (self.data[start:end].tobytes() for start, end in itertools.pairwise(bounds))

    def documents(self, first: int, stop: int) -> "Text":
        offsets = self.offsets[first : stop + 1]
        # The training split starts at 0, so its offsets stay on disk.
        return Text(self.data[offsets[0] : offsets[-1]], offsets - offsets[0] if offsets[0] else offsets)

    def head(self, size_bytes: int) -> "Text":
        """The fewest leading documents that hold `size_bytes`. A stored split is shuffled, so it is a sample."""
        return self.documents(0, min(int(np.searchsorted(self.offsets, size_bytes)), len(self)))

    def chunks(self, size_bytes: int, within: range | None = None) -> Iterator[tuple[int, "Text"]]:
        """Runs of whole documents of about that size, each with its first byte's position, if that is `within`."""
        first = 0
        while first < len(self) and (within is None or self.offsets[first] < within.stop):
            stop = int(np.searchsorted(self.offsets, self.offsets[first] + size_bytes))
            stop = min(max(stop, first + 1), len(self))
            if within is None or self.offsets[first] >= within.start:
                yield int(self.offsets[first]), self.documents(first, stop)
            first = stop


def load_text(store: Store, corpus: CorpusSpec | Key, split: str) -> Text:
    folder = store.folder(corpus)
    whole = Text(mapped(folder / "text.bin", "u1"), mapped(folder / "offsets.bin", "<i8"))
    return whole.documents(*store.require(cast(CorpusSpec, corpus))["splits"][split]["document_range"])
