"""Splits text with a vocabulary and a method: streamed, on threads, each distinct pre-token once."""

import threading
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np

from bytelab.config.methods import RANDOM
from bytelab.config.parts import method_part
from bytelab.config.plugins import load_function
from bytelab.config.specs import Part
from bytelab.corpus.text import Text, as_bytes
from bytelab.errors import UserError
from bytelab.segment.foreign import Frontend
from bytelab.segment.jit import frozen, kernel
from bytelab.segment.methods import split_words
from bytelab.segment.pretokenize import batches, cap_lengths, character_classes, pretokenize
from bytelab.segment.segmentation import Segmentation
from bytelab.segment.tables import build_tables
from bytelab.segment.vocabulary import Vocabulary
from bytelab.segment.words import WordCounts, WordTable

BATCH_BYTES = 1 << 20
MAX_CACHED_WORDS = 1 << 20


@kernel
def _expand(numbers: np.ndarray, ids: np.ndarray, offsets: np.ndarray, marks: np.ndarray, room: int) -> np.ndarray:
    """Each pre-token's ids in turn. `marks` holds pre-token indices, and gets the piece index of each."""
    expanded = np.empty(room + 1, np.int32)
    written = done = 0
    for mark in range(len(marks)):
        for index in range(done, marks[mark]):
            number = np.uint64(numbers[np.uint64(index)])
            first, stop = offsets[number], offsets[number + np.uint64(1)]
            # Two ids are copied whatever the count, which spares most words a mispredicted loop.
            expanded[np.uint64(written)] = ids[np.uint64(first)]
            expanded[np.uint64(written + 1)] = ids[np.uint64(stop - 1)]
            if stop - first > 2:
                for piece in range(1, stop - first):
                    expanded[np.uint64(written + piece)] = ids[np.uint64(first + piece)]
            written += stop - first
        done, marks[mark] = marks[mark], written
    return expanded[:written].copy()


class _Cache(threading.local):
    def __init__(self) -> None:
        self.table = WordTable()
        self.ids = np.empty(0, np.int32)
        self.offsets = np.zeros(1, np.int64)


@dataclass(frozen=True)
class Encoded:
    """A batch of text and its pieces."""

    text: Text
    ids: np.ndarray
    offsets: np.ndarray  # each document's first piece
    mapped_starts: np.ndarray | None = None  # where the ids' lengths do not give them
    continues: bool = False  # the last document goes on in the next batch


def pretokens_of(text: Text, vocabulary: Vocabulary) -> Text:
    """The pre-tokens that the vocabulary's methods see, after any normaliser."""
    if isinstance(vocabulary.pretokenizer, str):
        return pretokenize(text, vocabulary.pretokenizer)
    normalize = vocabulary.pretokenizer.normalize
    return _capped([word for document in text for word in normalize(document, False).words])


def _capped(words: list[bytes]) -> Text:
    text = Text.of(words)
    return Text(text.data, cap_lengths(frozen(text.data, np.uint8), text.offsets))


class Encoder:
    """`method` is a built-in one's name, a Python file, or None for the vocabulary's own."""

    def __init__(
        self, vocabulary: Vocabulary, method: str | Part | None = None, *, threads: int = 1, seed: int = 0
    ) -> None:
        self.vocabulary, self.threads, self.seed = vocabulary, threads, seed
        self.method = method if isinstance(method, Part) else method_part(method or vocabulary.method)
        if not self.method.source:
            vocabulary.require(self.method.name)
        self._tables = build_tables(vocabulary, with_merges=self.method.name in ("merges", "dropout"))
        self._cache = _Cache()
        character_classes()  # once, before the threads would each build it

    def encode(self, documents: Iterable[str | bytes]) -> list[np.ndarray]:
        """The ids of each document."""
        if isinstance(documents, str | bytes):
            raise UserError("encode takes a list of documents. Write encode([text]).")
        result: list[np.ndarray] = []
        held: list[np.ndarray] = []
        for batch in self.stream([as_bytes(document)] for document in documents):
            parts = np.split(batch.ids, batch.offsets[1:-1])
            if held and (len(parts) > 1 or not batch.continues):
                parts[0], held = np.concatenate([*held, parts[0]]), []
            if batch.continues:
                held.append(parts.pop())
            result += parts
        return result

    def pieces(self, document: str | bytes) -> list[bytes]:
        """The pieces of one document, which join to it."""
        text = Text.of([document])
        return self.segment(text).pieces(text)[0]

    def segment(self, text: Text, position: int = 0) -> Segmentation:
        """`position` is where the text stands in a larger one, so that dropout draws afresh."""
        return self.segmentation(self._encode(text, position))

    def segmentation(self, batch: Encoded) -> Segmentation:
        if batch.mapped_starts is not None:
            return Segmentation(batch.mapped_starts, batch.ids)
        lengths = self.vocabulary.lengths[batch.ids]
        return Segmentation(np.cumsum(lengths) - lengths, batch.ids)

    def stream(self, documents: Iterable[Iterable[bytes]]) -> Iterator[Encoded]:
        """Encode documents that come in blocks, in order and in bounded memory."""
        pending: deque[Future[Encoded]] = deque()
        position = 0
        with ThreadPoolExecutor(self.threads) as pool:
            for text, continues in batches(documents, BATCH_BYTES):
                pending.append(pool.submit(self._encode, text, position, continues))
                position += len(text.data)
                if len(pending) > 2 * self.threads:
                    yield pending.popleft().result()
            yield from (future.result() for future in pending)

    def split(self, words: Text, position: int = 0) -> tuple[np.ndarray, np.ndarray]:
        """The ids of pre-tokens, and where each one's begin."""
        if self.method.source:
            return self._split_by_plugin(words)
        return split_words(words, self._tables, self.method, self.seed, position)

    def count(self, words: WordCounts) -> int:
        """The pieces of all occurrences. For dropout, each word is split once, so this is one sample."""
        return int(np.diff(self.split(words.words)[1]) @ words.counts)

    def _encode(self, text: Text, position: int, continues: bool = False) -> Encoded:
        if frontend := self.vocabulary.frontend:
            return replace(self._encode_foreign(text, frontend, position), continues=continues)
        pretokens = pretokens_of(text, self.vocabulary)
        ids, offsets = self._ids(pretokens, np.searchsorted(pretokens.offsets, text.offsets), position)
        return Encoded(text, ids, offsets, continues=continues)

    def _ids(self, pretokens: Text, marks: np.ndarray, position: int) -> tuple[np.ndarray, np.ndarray]:
        """All ids, and the piece index of each marked pre-token."""
        if self.method.name in RANDOM:
            ids, offsets = self.split(pretokens, position)
            return ids, offsets[marks]
        cache = self._cache
        if cache.table.count > MAX_CACHED_WORDS:
            _Cache.__init__(cache)
        numbers = cache.table.number(pretokens)
        ids, offsets = self.split(cache.table.words.documents(len(cache.offsets) - 1, cache.table.count))
        cache.ids = np.concatenate([cache.ids, ids])
        cache.offsets = np.concatenate([cache.offsets, offsets[1:] + cache.offsets[-1]])
        return _expand(numbers, cache.ids, cache.offsets, marks, len(pretokens.data)), marks

    def _encode_foreign(self, text: Text, frontend: Frontend, position: int) -> Encoded:
        """Split the normalised words, then map each piece back to the bytes that it came from."""
        all_ids, all_starts = [np.empty(0, np.int32)], [np.empty(0, np.int64)]
        for base, document in zip(text.offsets.tolist(), text, strict=False):
            normalized = frontend.normalize(document, True)
            words = _capped(normalized.words)
            ids, offsets = self._ids(words, np.arange(len(words) + 1), position + base)
            lengths = self.vocabulary.lengths[ids]
            starts = np.cumsum(lengths) - lengths
            if frontend.unknown_id is not None:
                ids, starts = _with_unknowns(ids, starts, offsets, words, frontend)
            if normalized.origins is not None and len(starts):
                starts = np.minimum(np.maximum.accumulate(normalized.origins[starts]), len(document) - 1)
                starts[0] = 0
            if document and not len(ids):  # all of it was normalised away
                ids, starts = np.array([frontend.unknown_id or 0], np.int32), np.zeros(1, np.int64)
            all_ids.append(ids)
            all_starts.append(base + starts)
        offsets = np.cumsum([len(ids) for ids in all_ids])
        return Encoded(text, np.concatenate(all_ids), offsets, np.concatenate(all_starts))

    def _split_by_plugin(self, words: Text) -> tuple[np.ndarray, np.ndarray]:
        assert self.method.source
        split = load_function(self.method.source, "split", "(word, is_token) -> list[bytes]")
        initial, inner = self.vocabulary.ids_by_token
        ids: list[int] = []
        offsets = [0]
        for word in words:

            def is_token(start: int, end: int, word: bytes = word) -> bool:
                return word[start:end] in (inner if start else initial)

            pieces = list(split(word, is_token))
            found = [(inner if index else initial).get(piece, -1) for index, piece in enumerate(pieces)]
            if -1 in found or b"".join(pieces) != word:
                raise UserError(
                    f"{self.method.source.path} split {word!r} into {pieces!r}. "
                    "The pieces must be tokens, and must join to the word."
                )
            ids += found
            offsets.append(len(ids))
        return np.array(ids, np.int32), np.array(offsets, np.int64)


def _with_unknowns(
    ids: np.ndarray, starts: np.ndarray, offsets: np.ndarray, words: Text, frontend: Frontend
) -> tuple[np.ndarray, np.ndarray]:
    """Turn filler bytes into the unknown token: a whole word for WordPiece, a run of them for the others."""
    unknown = ids >= frontend.first_filler
    goes_on = np.ones(len(ids), bool)
    goes_on[offsets[:-1]] = False
    if frontend.max_word_characters and len(ids):
        characters = np.add.reduceat((words.data & 0xC0 != 0x80).astype(np.int64), words.offsets[:-1])
        spoilt = np.logical_or.reduceat(unknown, offsets[:-1]) | (characters > frontend.max_word_characters)
        unknown = np.repeat(spoilt, np.diff(offsets))
    keep = ~(unknown & np.roll(unknown, 1) & goes_on)
    return np.where(unknown, frontend.unknown_id or 0, ids).astype(np.int32)[keep], starts[keep]
