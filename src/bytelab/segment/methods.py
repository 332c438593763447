"""The inference methods. Each splits one pre-token; docs/inference.md states their rules.

All but the merges choose among the word's *matches*: every token that occurs in it, as rows of
(start, end, id) ordered by start and then by end. They write their choice to `chosen[start]`.
"""

import numpy as np

from bytelab.config.methods import ALPHA, DROPOUT
from bytelab.config.pretokenizers import MAX_PRETOKEN_BYTES
from bytelab.config.specs import Part
from bytelab.corpus.text import Text
from bytelab.segment.jit import frozen, inline, kernel, lean, mix, uniform
from bytelab.segment.tables import ABSENT, Tables, slot_of

START, END, ID = range(3)
_NO_MERGE = np.iinfo(np.int64).max
_CODES = (
    "longest-prefix",
    "longest-suffix",
    "longest-token",
    "least-tokens",
    "least-tokens-right",
    "likelihood",
    "sampling",
    "priority",
    "merges",
    "dropout",
)
_PREFIX, _SUFFIX, _LONGEST, _LEAST, _LEAST_RIGHT, _LIKELIHOOD, _SAMPLING, _PRIORITY, _MERGES, _DROPOUT = range(
    len(_CODES)
)


@inline
def _counter(seed: int, position: int) -> np.uint64:
    """Random numbers follow from the position in the text, so threads and batches do not change them."""
    return mix(mix(np.uint64(seed)) + np.uint64(position))


@inline
def _find_matches(
    data: np.ndarray, first: int, size: int, edges: np.ndarray, token_at: np.ndarray, inner: int, matches: np.ndarray
) -> int:
    count = 0
    for start in range(size):
        node = inner if start else 0
        for end in range(start, size):
            node = edges[slot_of(edges, node * 256 + data[first + end]), 1]
            if node == ABSENT:
                break
            if token_at[node] != ABSENT:
                matches[count, START], matches[count, END], matches[count, ID] = start, end + 1, token_at[node]
                count += 1
    return count


@lean
def _longest_prefix(matches: np.ndarray, count: int, chosen: np.ndarray) -> None:
    for match in range(count):
        chosen[matches[match, START]] = match


@inline
def _follow_back(matches: np.ndarray, size: int, ending_at: np.ndarray, chosen: np.ndarray) -> None:
    while size:
        match = ending_at[size]
        size = matches[match, START]
        chosen[size] = match


@lean
def _longest_suffix(matches: np.ndarray, count: int, size: int, ending_at: np.ndarray, chosen: np.ndarray) -> None:
    for match in range(count - 1, -1, -1):
        ending_at[matches[match, END]] = match
    _follow_back(matches, size, ending_at, chosen)


@lean
def _longest_token(matches: np.ndarray, count: int, size: int, taken: np.ndarray, chosen: np.ndarray) -> None:
    """Placing matches from the longest down equals the recursion: whatever is placed is at least as long,
    so it can overlap a match only at one of that match's ends."""
    taken[:size] = 0
    length = size
    while length:
        next_length = 0
        for match in range(count):
            start, end = matches[match, START], matches[match, END]
            if taken[start] or taken[end - 1]:
                continue
            if end - start == length:
                taken[start:end] = 1
                chosen[start] = match
            else:
                next_length = max(next_length, end - start)
        length = next_length


@lean
def _least_tokens(matches: np.ndarray, count: int, size: int, needed: np.ndarray, chosen: np.ndarray) -> None:
    needed[:size], needed[size] = size + 1, 0
    for match in range(count - 1, -1, -1):
        start, end = matches[match, START], matches[match, END]
        if needed[end] + 1 < needed[start]:
            needed[start], chosen[start] = needed[end] + 1, match


@lean
def _likelihood(
    matches: np.ndarray,
    count: int,
    size: int,
    scores: np.ndarray,
    best: np.ndarray,
    ending_at: np.ndarray,
    chosen: np.ndarray,
) -> None:
    best[0], best[1 : size + 1] = 0.0, -np.inf
    for match in range(count):
        score = best[matches[match, START]] + scores[matches[match, ID]]
        if score > best[matches[match, END]]:
            best[matches[match, END]], ending_at[matches[match, END]] = score, match
    _follow_back(matches, size, ending_at, chosen)


@lean
def _sampling(
    matches: np.ndarray,
    count: int,
    size: int,
    scores: np.ndarray,
    alpha: float,
    counter: np.uint64,
    total: np.ndarray,
    ending_at: np.ndarray,
    chosen: np.ndarray,
) -> None:
    """Draw a split with a chance that follows its likelihood to the power alpha (Kudo 2018).

    Of the tokens that end at one place, each replaces the choice so far by its share of their total.
    """
    total[0], total[1 : size + 1] = 0.0, -np.inf
    for match in range(count):
        end, own = matches[match, END], total[matches[match, START]] + alpha * scores[matches[match, ID]]
        total[end] = np.logaddexp(total[end], own)
        if uniform(counter + np.uint64(match)) < np.exp(own - total[end]):
            ending_at[end] = match
    _follow_back(matches, size, ending_at, chosen)


@lean
def _priority(
    matches: np.ndarray, count: int, size: int, joined: np.ndarray, order: np.ndarray, chosen: np.ndarray
) -> None:
    """Place tokens in id order. One may swallow placed tokens, but not cut into one."""
    joined[: size + 1] = 0
    longer = 0
    for match in range(count):
        if matches[match, END] - matches[match, START] == 1:
            chosen[matches[match, START]] = match
            continue
        # An insertion sort, since a word has few matches.
        key, place = np.int64(matches[match, ID]) << 32 | match, longer
        while place and order[place - 1] > key:
            order[place], place = order[place - 1], place - 1
        order[place], longer = key, longer + 1
    for index in range(longer):
        match = order[index] & 0xFFFFFFFF
        start, end = matches[match, START], matches[match, END]
        if not (joined[start] or joined[end]):
            joined[start + 1 : end] = 1
            chosen[start] = match


@inline
def _lookup(data: np.ndarray, start: int, end: int, edges: np.ndarray, token_at: np.ndarray) -> int:
    node = 0
    for at in range(start, end):
        node = edges[slot_of(edges, node * 256 + data[at]), 1]
        if node == ABSENT:
            return ABSENT
    return np.int64(token_at[node])  # type: ignore[return-value]


@inline
def _merge_of(pairs: np.ndarray, left: int, right: int) -> int:
    merge = pairs[slot_of(pairs, (left << 32) | right), 1]
    return _NO_MERGE if merge == ABSENT else merge


@lean
def _apply_merges(
    symbols: np.ndarray, count: int, pairs: np.ndarray, merges: np.ndarray, dropout: float, counter: np.uint64
) -> int:
    """With dropout, each step ignores each possible merge with that chance (Provilkov et al. 2020)."""
    for index in range(count - 1):
        merges[index] = _merge_of(pairs, symbols[index], symbols[index + 1])
    while True:
        best, at = _NO_MERGE, -1
        for index in range(count - 1):
            if merges[index] < best:
                counter += np.uint64(1)
                if dropout == 0 or uniform(counter) >= dropout:
                    best, at = merges[index], index
        if at < 0:
            return count
        symbols[at] = best & 0xFFFFFFFF
        count -= 1
        for index in range(at + 1, count):
            symbols[index], merges[index] = symbols[index + 1], merges[index + 1]
        for index in range(max(at - 1, 0), min(at + 1, count - 1)):
            merges[index] = _merge_of(pairs, symbols[index], symbols[index + 1])


@kernel
def _split_by_merges(
    data: np.ndarray, bounds: np.ndarray, tables: Tables, dropout: float, seed: int, position: int
) -> tuple[np.ndarray, np.ndarray]:
    edges, token_at, pairs = tables.edges, tables.token_at, tables.pairs
    ids, offsets = np.empty(len(data), np.int32), np.zeros(len(bounds), np.int64)
    symbols, merges = np.empty(MAX_PRETOKEN_BYTES, np.int64), np.empty(MAX_PRETOKEN_BYTES, np.int64)
    byte_values = np.arange(256).astype(np.uint8)
    byte_ids = np.array([_lookup(byte_values, value, value + 1, edges, token_at) for value in range(256)])
    for word in range(len(bounds) - 1):
        at, end, count = bounds[word], bounds[word + 1], 0
        while at < end:
            size = 1
            if tables.whole_words and count == 0 and _lookup(data, at, end, edges, token_at) != ABSENT:
                size = end - at
            elif tables.from_characters and data[at] >= 0xC0:
                size = min(end - at, 2 if data[at] < 0xE0 else 3 if data[at] < 0xF0 else 4)
            symbol = _lookup(data, at, at + size, edges, token_at) if size > 1 else ABSENT
            symbols[count] = byte_ids[data[at]] if symbol == ABSENT else symbol
            at += 1 if symbol == ABSENT else size
            count += 1
        count = _apply_merges(symbols, count, pairs, merges, dropout, _counter(seed, position + bounds[word]))
        for index in range(count):
            ids[offsets[word] + index] = symbols[index]
        offsets[word + 1] = offsets[word] + count
    return ids[: offsets[-1]], offsets


@kernel
def _split_by_matches(
    data: np.ndarray, bounds: np.ndarray, tables: Tables, code: int, alpha: float, seed: int, position: int
) -> tuple[np.ndarray, np.ndarray]:
    edges, token_at, scores = tables.edges, tables.token_at, tables.scores
    ids, offsets = np.empty(len(data), np.int32), np.zeros(len(bounds), np.int64)
    room = MAX_PRETOKEN_BYTES + 1
    matches, order = np.empty((room * room // 2, 3), np.int32), np.empty(room * room // 2, np.int64)
    chosen, work, best = np.empty(room, np.int64), np.empty(room, np.int64), np.empty(room, np.float64)
    written = 0
    for word in range(len(bounds) - 1):
        size = bounds[word + 1] - bounds[word]
        count = _find_matches(data, bounds[word], size, edges, token_at, tables.inner_root, matches)
        if code == _PREFIX:
            _longest_prefix(matches, count, chosen)
        elif code == _SUFFIX:
            _longest_suffix(matches, count, size, work, chosen)
        elif code == _LONGEST:
            _longest_token(matches, count, size, work, chosen)
        elif code == _LEAST:
            _least_tokens(matches, count, size, work, chosen)
        elif code in (_LIKELIHOOD, _LEAST_RIGHT):
            _likelihood(matches, count, size, scores, best, work, chosen)
        elif code == _SAMPLING:
            counter = _counter(seed, position + bounds[word])
            _sampling(matches, count, size, scores, alpha, counter, best, work, chosen)
        else:
            _priority(matches, count, size, work, order, chosen)
        at = 0
        while at < size:
            ids[written], at = matches[chosen[at], ID], matches[chosen[at], END]
            written += 1
        offsets[word + 1] = written
    return ids[:written], offsets


def split_words(
    words: Text, tables: Tables, method: Part, seed: int = 0, position: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """The ids of all the words, and where each word's begin. No word may pass MAX_PRETOKEN_BYTES."""
    data, bounds, code = frozen(words.data, np.uint8), frozen(words.offsets, np.int64), _CODES.index(method.name)
    if code in (_MERGES, _DROPOUT):
        return _split_by_merges(
            data, bounds, tables, method.options.get("p", DROPOUT) if code == _DROPOUT else 0.0, seed, position
        )
    if code == _LEAST_RIGHT:  # as Hugging Face's Unigram does it under equal scores
        tables = tables._replace(scores=tables.equal_scores)
    return _split_by_matches(data, bounds, tables, code, float(method.options.get("alpha", ALPHA)), seed, position)
