"""The stretches of a text that the fast path cannot treat as ordinary pre-tokens, under a published tokenizer.

Added tokens have ids of their own. An *island* is text that goes to the tokenizer's library: around a pre-token that is
too long for our kernels, a byte that the vocabulary lacks, or a character that NFC may change.
"""

import unicodedata
from functools import cache

import numpy as np

from bytelab.config.pretokenizers import MAX_PRETOKEN_BYTES
from bytelab.corpus.text import Text
from bytelab.segment import characters
from bytelab.segment.batching import IS_SOLID
from bytelab.segment.jit import frozen, kernel, load_two
from bytelab.segment.libraries import AddedTokens
from bytelab.segment.tables import ABSENT, build_trie, slot_of

PLAIN, MAYBE_CHANGED, FOR_THE_LIBRARY = range(3)
_NEAR_BYTES = 64  # islands closer than this become one


@kernel
def _find_added(
    data: np.ndarray, starts: np.ndarray, stops: np.ndarray, openings: np.ndarray, edges: np.ndarray, ids: np.ndarray
) -> np.ndarray:
    """Rows of start, stop and id. The leftmost match wins, and of those the longest."""
    found, count = np.empty((len(data), 3), np.int64), 0
    for stretch in range(len(starts)):
        at, end = starts[stretch], stops[stretch]
        while at < end:
            while at < end - 1 and not openings[load_two(data, at)]:
                at += 1
            node, stop, token = 0, at + 1, ABSENT
            for reach in range(at, end):
                node = edges[slot_of(edges, node * 256 + data[reach]), 1]
                if node == ABSENT:
                    break
                if ids[node] != ABSENT - 1:
                    stop, token = reach + 1, ids[node]
            if token != ABSENT:
                found[count, 0], found[count, 1], found[count, 2] = at, stop, token
                count += 1
            at = stop
    return found[:count].copy()


@cache
def _tables(added: AddedTokens) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    tokens, openings = Text.of(added.tokens), np.zeros((256, 256), bool)
    for token in added.tokens:
        openings[token[1] if len(token) > 1 else slice(None), token[0]] = True
    edges, token_at = build_trie(frozen(tokens.data, np.uint8), tokens.offsets, np.zeros(len(tokens), np.int64))
    return openings.ravel(), edges, np.array([*added.ids, ABSENT - 1])[token_at]


def added_spans(text: Text, passes: tuple[AddedTokens, ...]) -> np.ndarray:
    """Rows of start, stop and id, in order. A later pass searches between the finds of earlier ones."""
    spans = np.empty((0, 3), np.int64)
    for added in passes:
        starts, stops = (
            np.sort(np.append(text.offsets[:-1], spans[:, 1])),
            np.sort(np.append(text.offsets[1:], spans[:, 0])),
        )
        spans = np.concatenate([spans, _find_added(frozen(text.data, np.uint8), starts, stops, *_tables(added))])
    return spans[np.argsort(spans[:, 0])]


@cache
def doubts_by_character(nfc: bool) -> np.ndarray:
    """Libraries follow different versions of Unicode, so they decide on characters that are newer than Python's."""
    doubts = np.full(0x110000, PLAIN, np.uint8)
    classes = characters.character_classes()
    if nfc:
        doubts[classes == characters.MARK] = doubts[0x1160:0x1200] = MAYBE_CHANGED  # and Hangul's vowels and finals
    for point in (point for plane in characters.PLANES for point in plane):
        if unicodedata.category(chr(point)) == "Cn":
            doubts[point] = FOR_THE_LIBRARY
        elif nfc and not unicodedata.is_normalized("NFC", chr(point)):
            doubts[point] = MAYBE_CHANGED
    return doubts


@kernel
def doubts_of(data: np.ndarray, bounds: np.ndarray, by_character: np.ndarray, is_lacking: np.ndarray) -> np.ndarray:
    doubts = np.zeros(len(bounds) - 1, np.uint8)
    for word in range(len(doubts)):
        at, end = bounds[word], bounds[word + 1]
        doubt = FOR_THE_LIBRARY if end - at > MAX_PRETOKEN_BYTES - 4 else PLAIN  # it may have been cut
        for index in range(at, end):
            doubt = FOR_THE_LIBRARY if is_lacking[data[index]] else doubt
        while at < end:
            point, size = characters.code_point(data, at, end)
            doubt, at = max(doubt, by_character[point]), at + size
        doubts[word] = doubt
    return doubts


@kernel
def _surround(
    data: np.ndarray, offsets: np.ndarray, bounds: np.ndarray, doubts: np.ndarray, is_solid: np.ndarray
) -> np.ndarray:
    """Rows of start, stop and the worst doubt. Each reaches to a safe space or to its document's edge."""
    found, count = np.empty((np.count_nonzero(doubts), 3), np.int64), 0
    for word in np.flatnonzero(doubts):
        start = stop = bounds[word]
        if not count or start >= found[count - 1, 1]:
            document = np.searchsorted(offsets, start, side="right")
            first, last = offsets[document - 1], offsets[document]
            while start > first and not (data[start] == 32 and is_solid[data[start - 1]]):
                start -= 1
            stop += 1
            while stop < last and not (data[stop] == 32 and is_solid[data[stop - 1]]):
                stop += 1
            if not (count and found[count - 1, 0] >= first and start - found[count - 1, 1] < _NEAR_BYTES):
                found[count, 0], found[count, 2] = start, PLAIN
                count += 1
            found[count - 1, 1] = stop
        found[count - 1, 2] = max(found[count - 1, 2], doubts[word])
    return found[:count]


def islands(text: Text, pretokens: Text, doubts: np.ndarray) -> np.ndarray:
    """Rows of start and stop. `doubts` has a value for each pre-token. No library reads bytes that are not UTF-8."""
    found, kept = _surround(pretokens.data, frozen(text.offsets, np.int64), pretokens.offsets, doubts, IS_SOLID), []
    for start, stop, doubt in found.tolist():
        try:
            island = text.data[start:stop].tobytes().decode()
        except UnicodeDecodeError:
            continue
        if doubt == FOR_THE_LIBRARY or not unicodedata.is_normalized("NFC", island):
            kept.append((start, stop))
    return np.array(kept, np.int64).reshape(-1, 2)


@kernel
def splice(ids: np.ndarray, spans: np.ndarray, new_ids: np.ndarray, new_offsets: np.ndarray) -> np.ndarray:
    """Put the new ids in the place of each span of `ids`. The spans are in order."""
    spliced = np.empty(len(ids) + len(new_ids), np.int32)
    written = done = 0
    for span in range(len(spans) + 1):
        for index in range(done, spans[span, 0] if span < len(spans) else len(ids)):
            spliced[written] = ids[index]
            written += 1
        if span < len(spans):
            for index in range(new_offsets[span], new_offsets[span + 1]):
                spliced[written] = new_ids[index]
                written += 1
            done = spans[span, 1]
    return spliced[:written].copy()
