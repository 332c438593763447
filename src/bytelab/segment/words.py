"""Gives each distinct pre-token a number, so that it is counted or split only once."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from bytelab.config.pretokenizers import MAX_PRETOKEN_BYTES
from bytelab.corpus.text import Text
from bytelab.segment.jit import frozen, inline, load_eight, prefetch

_BLOCK = 64
# By size + 8. A lookup, since clamping the size would be compiled to a branch that is often mispredicted.
_MASKS = np.array([(1 << 8 * min(max(size, 0), 8)) - 1 for size in range(-8, MAX_PRETOKEN_BYTES + 1)], np.uint64)
_ODD = np.uint64(0x9E3779B97F4A7C15)


@inline
def _up_to_eight(data: np.ndarray, at: int, size: int) -> np.uint64:
    """As one little-endian number; zero if `size` is not positive."""
    if at + 8 <= len(data):
        return load_eight(data, at) & _MASKS[np.uint64(size + 8)]
    value = np.uint64(0)
    for index in range(min(size, 8)):
        value |= np.uint64(data[at + index]) << np.uint64(8 * index)
    return value


@inline
def _hash_block(
    data: np.ndarray, bounds: np.ndarray, first: int, stop: int, slots: np.ndarray, keys: np.ndarray
) -> None:
    """Each word's key and first slot. All are fetched at once, so that the lookups do not wait for memory in turn."""
    for index in range(first, stop):
        at = bounds[np.uint64(index)]
        size = bounds[np.uint64(index + 1)] - at
        head = _up_to_eight(data, at, size)
        tail = _up_to_eight(data, at + 8, size - 8) & np.uint64(2**48 - 1) | np.uint64(size << 48)
        hashed = (head + tail * _ODD) * _ODD
        if size > 14:
            for step in range(14, size, 8):
                hashed = (hashed ^ (hashed >> np.uint64(29)) ^ _up_to_eight(data, at + step, size - step)) * _ODD
        slot = (((hashed ^ (hashed >> np.uint64(32))) * _ODD) >> np.uint64(32)) & np.uint64(len(slots) - 1)
        prefetch(slots, slot * np.uint64(3))
        row = np.uint64(index - first)
        keys[row, 0], keys[row, 1], keys[row, 2] = head, tail, slot


@inline
def _number(
    data: np.ndarray,
    bounds: np.ndarray,
    done: int,
    numbers: np.ndarray,
    slots: np.ndarray,
    keys: np.ndarray,
    blob: np.ndarray,
    offsets: np.ndarray,
    count: int,
) -> tuple[int, int]:
    """Number pre-tokens from `done` on, until they end or the table is full.

    A slot holds a word's first 14 bytes, its length and its number, so nearly all words need no other memory.
    """
    for first in range(done, len(bounds) - 1, _BLOCK):
        stop = min(first + _BLOCK, len(bounds) - 1)
        _hash_block(data, bounds, first, stop, slots, keys)
        for index in range(first, stop):
            row = np.uint64(index - first)
            head, tail, slot = keys[row, 0], keys[row, 1], keys[row, 2]
            size = np.int64(tail >> np.uint64(48))
            while True:
                if (slots[slot, 0] == head) & (slots[slot, 1] == tail):
                    if size <= 14:
                        break
                    same = True
                    for step in range(14, size, 8):
                        known = _up_to_eight(blob, offsets[slots[slot, 2]] + step, size - step)
                        same &= known == _up_to_eight(data, bounds[index] + step, size - step)
                    if same:
                        break
                elif slots[slot, 1] == 0:
                    if count + 1 == len(offsets) or offsets[count] + size > len(blob):
                        return index, count
                    slots[slot, 0], slots[slot, 1], slots[slot, 2] = head, tail, count
                    for step in range(size):
                        blob[offsets[count] + step] = data[bounds[index] + step]
                    offsets[count + 1] = offsets[count] + size
                    count += 1
                    break
                slot = (slot + np.uint64(1)) & np.uint64(len(slots) - 1)
            numbers[np.uint64(index)] = slots[slot, 2]
    return len(bounds) - 1, count


class WordTable:
    """Distinct words, numbered in order of first sight."""

    def __init__(self) -> None:
        self._allocate(1 << 12)

    def _allocate(self, capacity: int) -> None:
        self.count = 0
        self._slots = np.zeros((2 * capacity, 3), np.uint64)
        self._blob = np.empty(16 * capacity + MAX_PRETOKEN_BYTES, np.uint8)
        self._offsets = np.zeros(capacity + 1, np.int64)

    @property
    def size_bytes(self) -> int:
        return int(self._offsets[self.count])

    @property
    def words(self) -> Text:
        return Text(self._blob[: self._offsets[self.count]], self._offsets[: self.count + 1])

    def number(self, pretokens: Text) -> np.ndarray:
        """No pre-token may be empty, or pass MAX_PRETOKEN_BYTES."""
        numbers, keys = np.empty(len(pretokens), np.int32), np.empty((_BLOCK, 3), np.uint64)
        data, bounds, done = frozen(pretokens.data, np.uint8), frozen(pretokens.offsets, np.int64), 0
        while True:
            done, self.count = _number(
                data, bounds, done, numbers, self._slots, keys, self._blob, self._offsets, self.count
            )
            if done == len(pretokens):
                return numbers
            known = self.words
            self._allocate(2 * (len(self._offsets) - 1))
            self.number(known)


@dataclass(frozen=True)
class WordCounts:
    """Distinct pre-tokens in byte order, and how often each occurs."""

    words: Text
    counts: np.ndarray  # int64 [words]


def count_words(pretokenized: Iterable[Text]) -> WordCounts:
    table, counts = WordTable(), np.zeros(0, np.int64)
    for pretokens in pretokenized:
        found = np.bincount(table.number(pretokens), minlength=table.count)
        found[: len(counts)] += counts
        counts = found
    words = list(table.words)
    order = sorted(range(len(words)), key=words.__getitem__)
    return WordCounts(Text.of(words[index] for index in order), counts[order])
