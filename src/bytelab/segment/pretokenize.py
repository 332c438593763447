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
from bytelab.segment.jit import frozen, inline, kernel, lean, load_two, trailing_zeros, within

_GOES_ON, _BEGINS, _LOOK_CLOSER = range(3)
_SIMPLE = (c.LOWER, c.UPPER, c.SPACE, c.PUNCTUATION)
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


@cache
def _simple_rules(pattern: int) -> np.ndarray:
    """[begins or look closer, before, after] for the `_SIMPLE` classes, each as 64 equal bits."""
    rules = _rules(pattern).reshape(16, 16)[np.ix_(_SIMPLE, _SIMPLE)]
    return -np.stack([rules == _BEGINS, rules == _LOOK_CLOSER]).astype(np.uint64).ravel()


@lean
def _simple_starts(data: np.ndarray, at: int, simple_rules: np.ndarray) -> tuple[np.uint64, int]:
    """The table for 63 bytes at once, given the one before `at`: a bit for each start, and how many bytes hold
    before the first that is no ASCII letter, space or common punctuation, or that needs a closer look."""
    at -= 1
    punctuation = within(data, at, 33, 38) | within(data, at, 40, 46) | within(data, at, 58, 64)
    masks = (within(data, at, 97, 122), within(data, at, 65, 90), within(data, at, 32, 32), punctuation)
    begins = is_clear = np.uint64(0)
    for before in range(4):
        for after in range(4):
            pair = masks[before] & (masks[after] >> np.uint64(1))
            begins |= pair & simple_rules[4 * before + after]
            is_clear |= pair & ~simple_rules[16 + 4 * before + after]
    return begins & is_clear & ~(is_clear + np.uint64(1)), np.int64(trailing_zeros(~is_clear))  # type: ignore[return-value]


@lean
def _starts(
    data: np.ndarray, at: int, stop: int, before: np.uint64, pairs: np.ndarray, rules: np.ndarray
) -> tuple[np.uint64, int, np.uint64]:
    """The same for any characters of one or two bytes, and the class of the last. Bits spare a branch at each word."""
    begins = np.uint64(0)
    for size in range(stop - at):
        after = np.uint64(pairs[load_two(data, at + size)])
        rule = np.uint64(rules[before * np.uint64(16) + after])
        if rule == _LOOK_CLOSER:
            return begins, size, before
        begins |= rule << np.uint64(size)
        before = before if after == c.GOES_ON else after
    return begins, stop - at, before


@inline
def _append(starts: np.ndarray, count: int, base: int, begins: np.uint64) -> int:
    while begins:
        starts[np.uint64(count)] = base + np.int64(trailing_zeros(begins))
        begins, count = begins & (begins - np.uint64(1)), count + 1
    return count


@lean
def _scan(
    data: np.ndarray,
    offsets: np.ndarray,
    classes: np.ndarray,
    pairs: np.ndarray,
    rules: np.ndarray,
    simple_rules: np.ndarray,
    pattern: int,
    starts: np.ndarray,
) -> int:
    count = 0
    for document in range(len(offsets) - 1):
        at, end = offsets[document], offsets[document + 1]
        while at < end:
            first, before = count, np.uint64(_NOTHING)
            while at < end - 1:
                if before != _NOTHING and at + 64 < end and data[at - 1] | data[at] < 0x80:
                    begins, size = _simple_starts(data, at, simple_rules)
                    count, at = _append(starts, count, at, begins), at + size
                    before = np.uint64(classes[data[at - 1]])
                    if size == 63:
                        continue
                stop = min(at + (1 if data[at] < 0x80 and at + 64 < end else 64), end - 1)
                begins, size, before = _starts(data, at, stop, before, pairs, rules)
                count, at = _append(starts, count, at, begins), at + size
                if at == stop:
                    continue
                point, size = c.code_point(data, at, end)
                rule = rules[before * np.uint64(16) + np.uint64(classes[point])]
                if pairs[load_two(data, at)] != c.WIDE or rule == _LOOK_CLOSER:
                    break
                count = _append(starts, count, at, np.uint64(rule))
                at, before = at + size, np.uint64(classes[point])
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
    return count + 1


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
        tables = c.character_classes(), c.pair_classes(), _rules(pattern), _simple_rules(pattern)
        bounds = np.empty(len(data) + 1, np.int64)
        bounds = bounds[: _scan(data, offsets, *tables, pattern, bounds)]
    else:
        bounds = np.unique(offsets) if pretokenizer == "none" else _by_expression(text, pretokenizer)
    return Text(data, cap_lengths(data, bounds))
