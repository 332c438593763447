"""The classes of characters that pre-tokenizers tell apart, and how a kernel reads one from UTF-8."""

from functools import cache
from itertools import chain

import numpy as np

from bytelab.segment.jit import inline

PUNCTUATION, APOSTROPHE, SLASH, MARK, UPPER, LOWER, UNCASED, NUMBER, SPACE, NEWLINE, WHITE = range(11)
GOES_ON, WIDE = 11, 12  # only in `pair_classes`: a byte within a character, and the first of three or four
PLANES = (range(0xD800), range(0xE000, 0x34000), range(0xE0000, 0xE1000))  # no letter, mark or number lies outside
_PROPERTIES = {
    MARK: r"\p{M}",
    UPPER: r"[\p{Lu}\p{Lt}]",
    LOWER: r"\p{Ll}",
    UNCASED: r"[\p{Lm}\p{Lo}]",
    NUMBER: r"\p{N}",
    WHITE: r"\s",
}


@cache
def character_classes() -> np.ndarray:
    """By code point. Hugging Face's own engine decides, since versions of Unicode differ in their newest letters."""
    from tokenizers import Regex
    from tokenizers.pre_tokenizers import Split

    def spans(pattern: str, text: str) -> list[tuple[int, int]]:
        return [span for _, span in Split(Regex(pattern), "removed", invert=True).pre_tokenize_str(text)]

    points = np.fromiter(chain(*PLANES), "<u4")
    every = points.tobytes().decode("utf-32-le")
    runs = spans("|".join(f"{pattern}+" for pattern in _PROPERTIES.values()), every)
    classes, firsts = np.full(0x110000, PUNCTUATION, np.uint8), "".join(every[start] for start, _ in runs)
    for value, pattern in _PROPERTIES.items():
        for number, _ in spans(pattern, firsts):
            classes[points[slice(*runs[number])]] = value
    classes[list(b"'/ \r\n")] = APOSTROPHE, SLASH, SPACE, NEWLINE, NEWLINE
    return classes


@cache
def pair_classes() -> np.ndarray:
    """By a byte and 256 times the next: the class of the character that starts there."""
    following, byte = np.divmod(np.arange(1 << 16), 256)
    classes, is_whole = character_classes(), (byte >= 0xC2) & (following & 0xC0 == 0x80)
    of_two = np.where(is_whole, classes[(byte & 0x1F) << 6 | following & 0x3F], PUNCTUATION)
    return np.select(
        [byte < 0x80, byte < 0xC0, byte < 0xE0], [classes[byte].astype(int), GOES_ON, of_two], WIDE
    ).astype(np.uint8)


@inline
def code_point(data: np.ndarray, at: int, end: int) -> tuple[int, int]:
    """And its length. A byte that is not UTF-8 counts as U+FFFD."""
    lead = np.int64(data[at])
    if lead < 0x80:
        return lead, 1  # type: ignore[return-value]
    size = 2 if lead < 0xE0 else 3 if lead < 0xF0 else 4
    if lead < 0xC2 or at + size > end:
        return 0xFFFD, 1
    point = lead & (0x7F >> size)
    for index in range(at + 1, at + size):
        if data[index] & 0xC0 != 0x80:
            return 0xFFFD, 1
        point = (point << 6) | (data[index] & 0x3F)
    return (point if point < 0x110000 else 0xFFFD), size  # type: ignore[return-value]


@inline
def class_at(data: np.ndarray, at: int, end: int, classes: np.ndarray) -> tuple[int, int]:
    """As a bit, so that a set of classes is a mask; and where the character ends. At the text's end, no bit."""
    if at >= end:
        return 0, at
    point, size = code_point(data, at, end)
    return 1 << np.int64(classes[point]), at + size  # type: ignore[return-value]
