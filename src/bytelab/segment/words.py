"""Gives each distinct pre-token a number, so that it is counted or split only once."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from bytelab.corpus.text import Text
from bytelab.segment.jit import frozen, inline, kernel
from bytelab.segment.pretokenize import MAX_PRETOKEN_BYTES


@intrinsic
def _load_eight(context: Any, data: Any, at: Any) -> Any:
    """One unaligned load, which numba has no spelling for."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(signature.args[0])(context, builder, arguments[0])
        address = builder.gep(array.data, [arguments[1]])
        return builder.load(builder.bitcast(address, ir.IntType(64).as_pointer()), align=1)

    return types.uint64(data, types.int64), generate


@inline
def _eight_bytes(data: np.ndarray, at: int, size: int) -> np.uint64:
    """Up to eight bytes as one little-endian number."""
    if at + 8 <= len(data):
        loaded: Any = _load_eight(data, at)  # type: ignore[call-arg]
        return loaded & (np.uint64(0xFFFFFFFFFFFFFFFF) >> np.uint64(64 - 8 * min(size, 8)))
    value = np.uint64(0)
    for index in range(min(size, 8)):
        value |= np.uint64(data[at + index]) << np.uint64(8 * index)
    return value


@kernel
def _number(
    data: np.ndarray,
    bounds: np.ndarray,
    done: int,
    numbers: np.ndarray,
    slots: np.ndarray,
    blob: np.ndarray,
    offsets: np.ndarray,
    count: int,
) -> tuple[int, int]:
    """Number pre-tokens from `done` on, until they end or the table is full.

    A slot is a word's first eight bytes, then its length and number; most words need no other memory.
    """
    mask = np.uint64(len(slots) - 1)
    odd = np.uint64(0x9E3779B97F4A7C15)
    for index in range(done, len(bounds) - 1):
        at = bounds[np.uint64(index)]
        size = bounds[np.uint64(index + 1)] - at
        head = _eight_bytes(data, at, size)
        hashed = (head + np.uint64(size)) * odd
        for step in range(8, size, 8):
            hashed = (hashed ^ (hashed >> np.uint64(29)) ^ _eight_bytes(data, at + step, size - step)) * odd
        slot = (((hashed ^ (hashed >> np.uint64(32))) * odd) >> np.uint64(32)) & mask
        while True:
            entry = np.int64(slots[slot, 1])
            number = entry & 0xFFFFFFFF
            if (slots[slot, 0] == head) & (entry >> 32 == size):
                same = True
                for step in range(8, size, 8):
                    known = _eight_bytes(blob, offsets[number] + step, size - step)
                    same &= known == _eight_bytes(data, at + step, size - step)
                if same:
                    break
            elif entry == 0:
                if count + 1 == len(offsets) or offsets[count] + size > len(blob):
                    return index, count
                number = np.int64(count)
                slots[slot, 0], slots[slot, 1] = head, (size << 32) | count
                for step in range(size):
                    blob[offsets[count] + step] = data[at + step]
                offsets[count + 1] = offsets[count] + size
                count += 1
                break
            slot = (slot + np.uint64(1)) & mask
        numbers[np.uint64(index)] = number
    return len(bounds) - 1, count


class WordTable:
    """Distinct words, numbered in order of first sight."""

    def __init__(self) -> None:
        self._allocate(1 << 12)

    def _allocate(self, capacity: int) -> None:
        self.count = 0
        self._slots = np.zeros((2 * capacity, 2), np.uint64)
        self._blob = np.empty(16 * capacity + MAX_PRETOKEN_BYTES, np.uint8)
        self._offsets = np.zeros(capacity + 1, np.int64)

    @property
    def words(self) -> Text:
        return Text(self._blob[: self._offsets[self.count]], self._offsets[: self.count + 1])

    def number(self, pretokens: Text) -> np.ndarray:
        numbers = np.empty(len(pretokens), np.int32)
        data, bounds, done = frozen(pretokens.data, np.uint8), frozen(pretokens.offsets, np.int64), 0
        while True:
            done, self.count = _number(data, bounds, done, numbers, self._slots, self._blob, self._offsets, self.count)
            if done == len(pretokens):
                return numbers
            known = self.words
            self._allocate(4 * (len(self._offsets) - 1))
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
