"""Cuts text into pre-tokens.

For a named pattern, two neighbouring characters nearly always show whether a pre-token begins between them. A table
says so without a branch, and sends the rest to `patterns.match`. Any other expression goes to Hugging Face's engine.
"""

import codecs
from functools import cache

import numpy as np

from bytelab.config.pretokenizers import DEFAULT, MAX_PRETOKEN_BYTES
from bytelab.corpus.text import Text
from bytelab.segment import characters as c
from bytelab.segment import patterns as p
from bytelab.segment.jit import frozen, kernel, load_two

_GOES_ON, _BEGINS, _LOOK_CLOSER = range(3)
_NOTHING = 15  # as the class before a pre-token's first character
codecs.register_error("one character each", lambda error: ("\0" * (error.end - error.start), error.end))


def _rule(pattern: int, before: int, after: int) -> int:
    """Only for what follows from the two alone, given that no earlier pair of this pre-token needed a closer look."""
    left, right = 1 << before, 1 << after
    words = ~p.WHITES if pattern == p.WHITESPACE else p.LETTERS | (pattern == p.GPT4O) << c.MARK
    if after == c.GOES_ON:
        return _LOOK_CLOSER if before == _NOTHING else _GOES_ON
    if after == c.WIDE or (after in (c.APOSTROPHE, c.NUMBER) and pattern != p.WHITESPACE):
        return _LOOK_CLOSER
    if before == _NOTHING:
        return _BEGINS
    if left & p.WHITES:
        if right & p.WHITES or (before == c.WHITE and pattern >= p.LLAMA3):
            return _LOOK_CLOSER
        return _GOES_ON if before == c.SPACE else _BEGINS
    if left & words and right & words:
        if pattern == p.GPT4O and after == c.UPPER and before != c.UPPER:
            return _BEGINS if before == c.LOWER else _LOOK_CLOSER
        return _GOES_ON
    if left & words:
        return _LOOK_CLOSER if pattern == p.PHRASES and after == c.SPACE else _BEGINS
    if right & p.OTHERS and not right & words:
        return _GOES_ON
    return _LOOK_CLOSER if pattern >= p.LLAMA3 and (right & words or after == c.NEWLINE) else _BEGINS


@cache
def _rules(pattern: int) -> np.ndarray:
    return np.array([_rule(pattern, before, after) for before in range(16) for after in range(16)], np.uint8)


@kernel
def _scan(
    data: np.ndarray, offsets: np.ndarray, classes: np.ndarray, pairs: np.ndarray, rules: np.ndarray, pattern: int
) -> np.ndarray:
    starts, count = np.empty(len(data) + 1, np.int64), 0
    for document in range(len(offsets) - 1):
        at, end = offsets[document], offsets[document + 1]
        while at < end:
            first, before = count, np.uint64(_NOTHING)
            while at < end - 1:
                # Written always and kept sometimes: a branch on the rule would be mispredicted at every word.
                starts[np.uint64(count)] = at
                after = np.uint64(pairs[load_two(data, at)])
                rule = rules[before * np.uint64(16) + after]
                if rule == _LOOK_CLOSER:
                    if after != c.WIDE:
                        break
                    point, size = c.code_point(data, at, end)
                    after = np.uint64(classes[point])
                    rule = rules[before * np.uint64(16) + after]
                    if rule == _LOOK_CLOSER:
                        break
                    at += size - 1
                count += rule
                before = before if after == c.GOES_ON else after
                at += 1
            # Match the open pre-token again from its start, and go on until the doubtful character is passed.
            doubtful = min(at, end - 1)
            if count > first:
                count -= 1
                at = starts[count]
            while at <= doubtful:
                starts[count] = at
                count += 1
                at = p.match(data, at, end, classes, pattern)
    starts[count] = len(data)
    return starts[: count + 1]


def _by_expression(text: Text, pattern: str) -> np.ndarray:
    """What lies between two matches is a pre-token too."""
    from tokenizers import PreTokenizedString, Regex
    from tokenizers.pre_tokenizers import Split

    split, starts = Split(Regex(pattern), "isolated"), list[int]()
    for base, document in zip(text.offsets.tolist(), text, strict=False):
        string = PreTokenizedString(document.decode(errors="one character each"))
        split.pre_tokenize(string)
        starts += (base + span[0] for word, span, _ in string.get_splits("original", "byte") if word)
    return np.array([*starts, len(text.data)], np.int64)


@kernel
def cap_lengths(data: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """Cut pre-tokens longer than the cap, between characters."""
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


def pretokenize(text: Text, pretokenizer: str = DEFAULT) -> Text:
    """The same bytes, with each pre-token as a document."""
    data, offsets = frozen(text.data, np.uint8), frozen(text.offsets, np.int64)
    if pretokenizer in p.NAMES:
        pattern = p.NAMES.index(pretokenizer)
        bounds = _scan(data, offsets, c.character_classes(), c.pair_classes(), _rules(pattern), pattern)
    else:
        bounds = np.unique(offsets) if pretokenizer == "none" else _by_expression(text, pretokenizer)
    return Text(data, cap_lengths(data, bounds))
