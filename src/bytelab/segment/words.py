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
_SIX_BYTES = np.uint64(2**48 - 1)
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
def _slot(hashed: np.uint64, slots: np.ndarray) -> np.uint64:
    """Where it starts. A slot has four values, so that it lies in one line of the cache."""
    return (((hashed ^ (hashed >> np.uint64(32))) * _ODD) >> np.uint64(32)) & np.uint64(len(slots) - 4)


@inline
def _short_key(data: np.ndarray, bounds: np.ndarray, index: np.uint64) -> tuple[np.uint64, np.uint64]:
    at = bounds[index]
    size = np.uint64(bounds[index + np.uint64(1)] - at)
    tail = load_eight(data, at + 8) & _MASKS[size] & _SIX_BYTES | size << np.uint64(48)
    return load_eight(data, at) & _MASKS[size + np.uint64(8)], tail


@inline
def _look_up(data: np.ndarray, bounds: np.ndarray, slots: np.ndarray, numbers: np.ndarray) -> None:
    """The number of each short word that is in its first slot, and -1 for the rest, with no branch to mispredict.

    `_BLOCK` further words must follow those of `numbers`, since it fetches ahead and reads past a word's end.
    """
    for index in range(np.uint64(len(numbers))):
        head, tail = _short_key(data, bounds, index + np.uint64(_BLOCK - 16))
        prefetch(slots, _slot(head + tail * _ODD, slots))
        head, tail = _short_key(data, bounds, index)
        slot = _slot(head + tail * _ODD, slots)
        is_there = (slots[slot] == head) & (slots[slot + np.uint64(1)] == tail) & (tail < np.uint64(15 << 48))
        numbers[index] = np.int32(slots[slot + np.uint64(2)]) | (np.int32(is_there) - 1)


@inline
def _hash_block(data: np.ndarray, bounds: np.ndarray, words: np.ndarray, slots: np.ndarray, keys: np.ndarray) -> None:
    """Each word's key and first slot. All are fetched at once, so that the lookups do not wait for memory in turn."""
    for row in range(len(words)):
        at = bounds[np.uint64(words[row])]
        size = bounds[np.uint64(words[row] + 1)] - at
        head = _up_to_eight(data, at, size)
        tail = _up_to_eight(data, at + 8, size - 8) & _SIX_BYTES | np.uint64(size << 48)
        hashed = head + tail * _ODD
        for step in range(14, size, 8):
            hashed = (hashed ^ (hashed >> np.uint64(29))) * _ODD + _up_to_eight(data, at + step, size - step)
        slot = _slot(hashed, slots)
        prefetch(slots, slot)
        keys[row, 0], keys[row, 1], keys[row, 2] = head, tail, slot


@inline
def _number(
    data: np.ndarray,
    bounds: np.ndarray,
    words: np.ndarray,
    numbers: np.ndarray,
    slots: np.ndarray,
    keys: np.ndarray,
    blob: np.ndarray,
    offsets: np.ndarray,
    count: int,
) -> tuple[int, int]:
    """Number those pre-tokens until the table is full. Returns how many are done, and the count of words.

    A slot holds a word's first 14 bytes, its length and its number, so nearly all words need no other memory.
    """
    for first in range(0, len(words), _BLOCK):
        block = words[first : first + _BLOCK]
        _hash_block(data, bounds, block, slots, keys)
        for row, index in enumerate(block):
            head, tail, slot = keys[row, 0], keys[row, 1], np.int64(keys[row, 2])
            size = np.int64(tail >> np.uint64(48))
            while True:
                if not slots[slot + 1]:
                    if count + 1 == len(offsets) or offsets[count] + size > len(blob):
                        return first + row, count
                    slots[slot], slots[slot + 1], slots[slot + 2] = head, tail, count
                    for step in range(size):
                        blob[offsets[count] + step] = data[bounds[index] + step]
                    offsets[count + 1] = offsets[count] + size
                    count += 1
                    break
                same = (slots[slot] == head) & (slots[slot + 1] == tail)
                for step in range(14, size if same else 0, 8):
                    known = _up_to_eight(blob, offsets[slots[slot + 2]] + step, size - step)
                    same &= known == _up_to_eight(data, bounds[index] + step, size - step)
                if same:
                    break
                slot = (slot + 4) & (len(slots) - 1)
            numbers[np.uint64(index)] = slots[slot + 2]
    return len(words), count


class WordTable:
    """Distinct words, numbered in order of first sight."""

    def __init__(self) -> None:
        self._allocate(1 << 15)

    def _allocate(self, capacity: int) -> None:
        self.count = 0
        slots = np.zeros(8 * capacity + 4, np.uint64)
        self._slots = slots[-slots.ctypes.data % 32 // 8 :][: 8 * capacity]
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
        data, bounds = frozen(pretokens.data, np.uint8), frozen(pretokens.offsets, np.int64)
        _look_up(data, bounds, self._slots, numbers[:-_BLOCK])
        numbers[-_BLOCK:] = -1
        rest = np.flatnonzero(numbers < 0)
        while True:
            done, self.count = _number(
                data, bounds, rest, numbers, self._slots, keys, self._blob, self._offsets, self.count
            )
            if not len(rest := rest[done:]):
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
