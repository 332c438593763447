"""GPT-2's pre-tokenizer over UTF-8 bytes, without a regular expression in the loop."""

from collections.abc import Iterable, Iterator
from functools import cache

import numpy as np
import regex

from bytelab.corpus.text import Text
from bytelab.segment.jit import frozen, inline, kernel

GPT2_PATTERN = r"""'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"""
# The same, but words that one space separates stay together. SuperBPE's later merges need that.
PHRASE_PATTERN = GPT2_PATTERN.replace(r" ?\p{L}+", r" ?\p{L}+(?: \p{L}+)*")
PATTERNS = {"gpt2": GPT2_PATTERN, "phrases": PHRASE_PATTERN}
MAX_PRETOKEN_BYTES = 512

OTHER, LETTER, NUMBER, WHITE, SPACE, _NOTHING = range(6)
_LOOK_CLOSER = 2
_APOSTROPHE = ord("'")
_ONE_LETTER_ENDINGS = tuple(b"stmd")
_TWO_LETTER_ENDINGS = tuple(int.from_bytes(ending) for ending in (b"re", b"ve", b"ll"))


@cache
def character_classes() -> np.ndarray:
    every = np.arange(0x110000, dtype="<u4").tobytes().decode("utf-32-le", "surrogatepass")
    classes = np.zeros(len(every), np.uint8)
    for value, pattern in ((LETTER, r"\p{L}+"), (NUMBER, r"\p{N}+"), (WHITE, r"\p{White_Space}+")):
        for match in regex.finditer(pattern, every):
            classes[match.start() : match.end()] = value
    classes[ord(" ")] = SPACE
    return classes


@inline
def _character(data: np.ndarray, at: int, end: int, classes: np.ndarray) -> tuple[int, int]:
    """The class and length of a character. A byte that is not UTF-8 counts as punctuation."""
    lead = np.int64(data[at])
    if lead < 0x80:
        return np.int64(classes[lead]), 1  # type: ignore[return-value]
    size = 2 if lead < 0xE0 else 3 if lead < 0xF0 else 4
    if lead < 0xC2 or at + size > end:
        return OTHER, 1
    point = lead & (0x7F >> size)
    for index in range(at + 1, at + size):
        if data[index] & 0xC0 != 0x80:
            return OTHER, 1
        point = (point << 6) | (data[index] & 0x3F)
    return (np.int64(classes[point]) if point < len(classes) else OTHER), size  # type: ignore[return-value]


@inline
def _contraction_length(data: np.ndarray, at: int, end: int) -> int:
    first = data[at + 1] if at + 1 < end else 0
    second = data[at + 2] if at + 2 < end else 0
    if first in _ONE_LETTER_ENDINGS:
        return 2
    return 3 if first * 256 + second in _TWO_LETTER_ENDINGS else 0


@inline
def _look_closer(
    data: np.ndarray, at: int, end: int, classes: np.ndarray, previous: int, phrases: bool
) -> tuple[int, int, int]:
    """Whether a pre-token begins here, the class to carry on with, and the bytes to pass."""
    current, size = _character(data, at, end, classes)
    begins = current != previous and previous != SPACE
    if current >= WHITE and previous in (WHITE, SPACE):
        begins = at + size < end and _character(data, at + size, end, classes)[0] < WHITE
    elif data[at] == _APOSTROPHE and begins and _contraction_length(data, at, end):
        current, size = _NOTHING, _contraction_length(data, at, end)
    elif phrases and current == SPACE and previous == LETTER and at + 1 < end:
        begins = _character(data, at + 1, end, classes)[0] != LETTER
    return int(begins), current, size


@kernel
def _scan(data: np.ndarray, offsets: np.ndarray, classes: np.ndarray, phrases: bool) -> np.ndarray:
    starts = np.empty(len(data) + 1, np.int64)
    count = 0
    plain = np.full((_NOTHING + 1, 256), _LOOK_CLOSER, np.int64)  # by the class before, whether a byte begins a word
    for previous in range(_NOTHING + 1):
        for byte in range(0x80):
            in_white = classes[byte] >= WHITE and (previous in (WHITE, SPACE) or phrases)
            if byte != _APOSTROPHE and not in_white:
                plain[previous, byte] = classes[byte] != previous and previous != SPACE
    for document in range(len(offsets) - 1):
        at, end = offsets[document], offsets[document + 1]
        previous = _NOTHING
        while at < end:
            # Written always and kept sometimes: a branch on `begins` would be mispredicted at every word.
            starts[np.uint64(count)] = at
            byte = data[np.uint64(at)]
            begins, current, size = plain[np.uint64(previous), byte], np.int64(classes[byte]), 1
            if begins == _LOOK_CLOSER:
                begins, current, size = _look_closer(data, at, end, classes, previous, phrases)
            count += begins
            previous = current  # type: ignore[assignment]
            at += size
    starts[count] = len(data)
    return starts[: count + 1]


@kernel
def cap_lengths(data: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """Cut pre-tokens longer than the cap, between characters, so that no method is quadratic in the text."""
    longest = 0
    for index in range(len(bounds) - 1):
        longest = max(longest, bounds[index + 1] - bounds[index])
    if longest <= MAX_PRETOKEN_BYTES:
        return bounds
    capped = np.empty(len(bounds) + len(data) // (MAX_PRETOKEN_BYTES - 3) + 1, np.int64)
    capped[0], count = bounds[0], 1
    for end in bounds[1:]:
        while end - capped[count - 1] > MAX_PRETOKEN_BYTES:
            cut = capped[count - 1] + MAX_PRETOKEN_BYTES
            for _ in range(3):
                cut -= data[cut] & 0xC0 == 0x80
            capped[count] = cut
            count += 1
        capped[count] = end
        count += 1
    return capped[:count]


def pretokenize(text: Text, name: str = "gpt2") -> Text:
    """The same bytes, with each pre-token as a document."""
    data = frozen(text.data, np.uint8)
    bounds = _scan(data, frozen(text.offsets, np.int64), character_classes(), name == "phrases")
    return Text(data, cap_lengths(data, bounds))


# A line end, or a space after punctuation, starts a pre-token under every pattern; so does any space under GPT-2's.
_SAFE_CUTS = [regex.compile(rb"(?r)(?<=[!-~])\n|(?<=[,.;:!?]) "), regex.compile(rb"(?r)(?<=[!-~\x80-\xbf])[ \n]")]


def _safe_cut(window: bytes) -> int:
    for pattern in _SAFE_CUTS:
        for match in pattern.finditer(window):
            if not window[max(0, match.start() - 4) : match.start()].decode(errors="ignore")[-1:].isspace():
                return match.start()
    return next((end for end in range(len(window) - 1, 0, -1) if window[end] & 0xC0 != 0x80), len(window))


def batches(documents: Iterable[Iterable[bytes]], size_bytes: int) -> Iterator[tuple[Text, bool]]:
    """Regroup streamed documents into texts of about `size_bytes`, cutting only between pre-tokens.

    The flag says that the text's last document goes on in the next one.
    """
    parts: list[bytes] = []
    held = 0
    for document in documents:
        pending = b""
        for block in document:
            pending, start = pending + block, 0
            while len(pending) - start > 2 * size_bytes:
                cut = start + _safe_cut(pending[start : start + size_bytes])
                yield Text.of([*parts, pending[start:cut]]), True
                parts, held, start = [], 0, cut
            pending = pending[start:]
        parts.append(pending)
        held += len(pending) + 1
        if held >= size_bytes:
            yield Text.of(parts), False
            parts, held = [], 0
    if parts:
        yield Text.of(parts), False
