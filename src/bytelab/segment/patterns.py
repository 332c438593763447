"""The named pre-tokenizers' regular expressions, written out by hand. `match` finds where one pre-token ends."""

import numpy as np

from bytelab.segment import characters as c
from bytelab.segment.characters import class_at
from bytelab.segment.jit import inline, lean

NAMES = ("gpt2", "smollm", "phrases", "whitespace", "llama3", "qwen", "gpt4o")
GPT2, SMOLLM, PHRASES, WHITESPACE, LLAMA3, QWEN, GPT4O = range(len(NAMES))

LETTERS = 1 << c.UPPER | 1 << c.LOWER | 1 << c.UNCASED
OTHERS = 1 << c.PUNCTUATION | 1 << c.APOSTROPHE | 1 << c.SLASH | 1 << c.MARK
NUMBERS, SPACES, NEWLINES = 1 << c.NUMBER, 1 << c.SPACE, 1 << c.NEWLINE
WHITES = SPACES | NEWLINES | 1 << c.WHITE
_CASELESS = 1 << c.UNCASED | 1 << c.MARK  # GPT-4o counts these as capitals and as small letters
_ONE_LETTER_ENDINGS = tuple(b"stmd")
_TWO_LETTER_ENDINGS = tuple(int.from_bytes(ending) for ending in (b"re", b"ve", b"ll"))
_LONG_S = int.from_bytes("ſ".encode())  # which is an s, if case is ignored


@lean
def _run(data: np.ndarray, at: int, end: int, classes: np.ndarray, wanted: int, most: int = 1 << 62) -> int:
    for _ in range(most):
        found, following = class_at(data, at, end, classes)
        if not found & wanted:
            break
        at = following
    return at


@inline
def _ending(data: np.ndarray, at: int, end: int, pattern: int) -> int:
    """Past 's, 're and the like, or `at` itself."""
    if at + 1 >= end or data[at] != ord("'"):
        return at
    any_case = pattern >= LLAMA3
    first, second = np.int64(data[at + 1]), np.int64(data[at + 2] if at + 2 < end else 0)
    if any_case and first * 256 + second == _LONG_S:
        return at + 3
    first, second = first | 32 * any_case, second | 32 * any_case
    return at + 2 if first in _ONE_LETTER_ENDINGS else at + 3 if first * 256 + second in _TWO_LETTER_ENDINGS else at


@lean
def _white(data: np.ndarray, at: int, end: int, classes: np.ndarray, pattern: int) -> int:
    """Up to the last line end, in the patterns that ask for it. Else all but what the next word may take."""
    last = stop = line_end = at
    while True:
        found, following = class_at(data, stop, end, classes)
        if not found & WHITES:
            break
        last, stop = stop, following
        line_end = stop if found == NEWLINES else line_end
    if pattern >= LLAMA3 and line_end > at:
        return line_end
    return stop if not found or last == at or (pattern == SMOLLM and found == NUMBERS) else last


@lean
def _like_gpt2(data: np.ndarray, at: int, end: int, classes: np.ndarray, pattern: int) -> int:
    stop = _ending(data, at, end, pattern)
    if stop > at and pattern != WHITESPACE:
        return stop
    start = at + (data[at] == ord(" "))
    found, following = class_at(data, start, end, classes)
    if not found & ~WHITES or (pattern == SMOLLM and found == NUMBERS and start > at):
        return _white(data, at, end, classes, pattern)
    if pattern == WHITESPACE:
        return _run(data, start, end, classes, ~WHITES)
    if pattern == SMOLLM and found == NUMBERS:
        return following
    stop = _run(data, start, end, classes, LETTERS if found & LETTERS else OTHERS if found & OTHERS else NUMBERS)
    while pattern == PHRASES and found & LETTERS and stop < end and data[stop] == ord(" "):
        further = _run(data, stop + 1, end, classes, LETTERS)
        if further == stop + 1:
            break
        stop = further
    return stop


@lean
def _cased_word(data: np.ndarray, at: int, end: int, classes: np.ndarray) -> tuple[int, int]:
    """GPT-4o's two kinds of word: where capitals and then small letters end, and where capitals alone do."""
    stop = caseless_end = at
    while True:
        found, following = class_at(data, stop, end, classes)
        if not found & (1 << c.UPPER | _CASELESS):
            break
        stop = following
        caseless_end = stop if found & _CASELESS else caseless_end
    return (_run(data, stop, end, classes, 1 << c.LOWER | _CASELESS) if found == 1 << c.LOWER else caseless_end), stop


@lean
def _like_llama3(data: np.ndarray, at: int, end: int, classes: np.ndarray, pattern: int) -> int:
    found, following = class_at(data, at, end, classes)
    if found == NUMBERS:
        return _run(data, at, end, classes, NUMBERS, 1 if pattern == QWEN else 3)
    word = at if found & (LETTERS | NEWLINES) else following  # any other character may lead a word
    if pattern == GPT4O:
        mixed, capitals = _cased_word(data, word, end, classes)
        stop = mixed if mixed > word or found == 1 << c.MARK else capitals  # a mark alone is a word too
        if stop > word or found == 1 << c.MARK:
            return _ending(data, stop, end, pattern)
    else:
        stop = _ending(data, at, end, pattern)
        if stop > at:
            return stop
        stop = _run(data, word, end, classes, LETTERS)
        if stop > word:
            return stop
    start = following if found == SPACES else at
    stop = _run(data, start, end, classes, OTHERS)
    if stop > start:
        return _run(data, stop, end, classes, NEWLINES | (pattern == GPT4O) << c.SLASH)
    return _white(data, at, end, classes, pattern)


@lean
def match(data: np.ndarray, at: int, end: int, classes: np.ndarray, pattern: int) -> int:
    if pattern >= LLAMA3:
        return _like_llama3(data, at, end, classes, pattern)
    return _like_gpt2(data, at, end, classes, pattern)
