"""A vocabulary as arrays that kernels can search: a trie of its tokens and a map of its merges."""

from typing import NamedTuple

import numpy as np

from bytelab.corpus.text import Text
from bytelab.errors import UserError
from bytelab.segment.jit import frozen, inline, kernel
from bytelab.segment.vocabulary import Vocabulary

ABSENT = -1
MAX_TOKEN_BYTES = 8_000_000  # so that a node times 256 fits 32 bits


@inline
def slot_of(table: np.ndarray, key: int) -> int:
    """The row of an open-addressed table that holds `key`, or the free one where it would go."""
    mask = len(table) - 1
    slot = np.int64((np.uint64(key) * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(33)) & mask
    while table[slot, 0] != key and table[slot, 0] != ABSENT:
        slot = (slot + 1) & mask
    return slot  # type: ignore[return-value]


@kernel
def empty_table(entries: int) -> np.ndarray:
    rows = 16
    while rows < 2 * entries:
        rows *= 2
    return np.full((rows, 2), ABSENT, np.int64)


@kernel
def build_trie(data: np.ndarray, offsets: np.ndarray, roots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Edges (node · 256 + byte → node), and the token that ends at each node. Nodes 0 and 1 are roots."""
    edges = empty_table(len(data))
    token_at = np.full(len(data) + 2, ABSENT, np.int32)
    nodes = 2
    for token in range(len(offsets) - 1):
        node = np.int64(roots[token])
        for at in range(offsets[token], offsets[token + 1]):
            slot = slot_of(edges, node * 256 + data[at])
            if edges[slot, 0] == ABSENT:
                edges[slot, 0], edges[slot, 1] = node * 256 + data[at], nodes
                nodes += 1
            node = edges[slot, 1]
        if node > 1 and token_at[node] == ABSENT:
            token_at[node] = token
    # Tokens share most of their prefixes, and a table that fits the cache is searched several times faster.
    compact = empty_table(nodes).astype(np.int32)
    for row in range(len(edges)):
        if edges[row, 0] != ABSENT:
            slot = slot_of(compact, edges[row, 0])
            compact[slot, 0], compact[slot, 1] = edges[row, 0], edges[row, 1]
    return compact, token_at[:nodes]


@kernel
def _build_pairs(merges: np.ndarray, ranks_results: bool) -> np.ndarray:
    """(left · 2³² + right) → (rank · 2³² + result), so that the least value is the earliest merge."""
    pairs = empty_table(len(merges))
    for rank in range(len(merges)):
        key = (merges[rank, 0] << 32) | merges[rank, 1]
        slot = slot_of(pairs, key)
        if pairs[slot, 0] == ABSENT:
            pairs[slot, 0], pairs[slot, 1] = key, ((merges[rank, 2] if ranks_results else rank) << 32) | merges[rank, 2]
    return pairs


class Tables(NamedTuple):
    edges: np.ndarray
    token_at: np.ndarray
    inner_root: int  # where a search starts inside a word; at its start, node 0
    scores: np.ndarray
    equal_scores: np.ndarray
    pairs: np.ndarray
    from_characters: bool  # whether merges start from characters instead of bytes
    whole_words: bool


def build_tables(vocabulary: Vocabulary, with_merges: bool) -> Tables:
    tokens = Text.of(vocabulary.tokens)
    if len(tokens.data) >= MAX_TOKEN_BYTES:
        raise UserError(f"A vocabulary's tokens may hold {MAX_TOKEN_BYTES:,} bytes in all. Use a smaller one.")
    roots = np.zeros(len(tokens), np.int64)
    roots[list(vocabulary.continuing or ())] = 1
    merges = []
    if with_merges and vocabulary.merges:
        ids = {token: index for index, token in reversed(list(enumerate(vocabulary.tokens))) if token}
        joined = ((a, b, ids.get(vocabulary.tokens[a] + vocabulary.tokens[b])) for a, b in vocabulary.merges)
        merges = [merge for merge in joined if merge[2] is not None]
    published = vocabulary.published
    edges, token_at = build_trie(frozen(tokens.data, np.uint8), tokens.offsets, roots)
    return Tables(
        edges,
        token_at,
        inner_root=int(vocabulary.continuing is not None),
        scores=np.array(vocabulary.scores or (), np.float64),
        equal_scores=np.full(len(vocabulary), -1.0),
        pairs=_build_pairs(np.array(merges, np.int64).reshape(-1, 3), bool(published and published.ranks_results)),
        from_characters=bool(published and not published.byte_level),
        whole_words=bool(published and published.whole_words),
    )
