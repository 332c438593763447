"""Every distinct pre-token as a small graph: a node per position, and an edge per substring of two bytes or more."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bytelab.config.pretokenizers import MAX_PRETOKEN_BYTES
from bytelab.segment.jit import frozen, kernel
from bytelab.segment.tables import ABSENT, empty_table, slot_of
from bytelab.segment.words import WordCounts

MAX_EDGES = 30_000_000


class Graph(NamedTuple):
    """A word's edges are ordered by start, then by end. Single bytes are always allowed, and are not listed."""

    counts: np.ndarray  # int64 [words]
    first_byte: np.ndarray  # int64 [words + 1]
    first_edge: np.ndarray  # int64 [words + 1]
    start: np.ndarray  # uint16 [edges]
    end: np.ndarray  # uint16 [edges]
    token: np.ndarray  # uint32 [edges]


@kernel
def _spell_edges(data: np.ndarray, graph: Graph, longest: int) -> np.ndarray:
    """Fill in the edges, numbering substrings in order of first sight. Returns each one's place and length."""
    trie = empty_table(len(graph.token))
    places = np.empty((len(graph.token), 2), np.int64)
    edge = tokens = 0
    for word in range(len(graph.counts)):
        first, size = graph.first_byte[word], graph.first_byte[word + 1] - graph.first_byte[word]
        for start in range(size):
            node = np.int64(data[first + start])
            for end in range(start + 2, min(size, start + longest) + 1):
                key = node * 256 + data[first + end - 1]
                slot = slot_of(trie, key)
                if trie[slot, 0] == ABSENT:
                    trie[slot, 0], trie[slot, 1] = key, 256 + tokens
                    places[tokens, 0], places[tokens, 1] = first + start, end - start
                    tokens += 1
                node = trie[slot, 1]
                graph.start[edge], graph.end[edge], graph.token[edge] = start, end, node - 256
                edge += 1
    return places[:tokens].copy()


@dataclass(frozen=True)
class Lattice:
    words: WordCounts
    graph: Graph
    places: np.ndarray
    max_token_bytes: int | None  # set if longer substrings had to be left out

    @property
    def candidates(self) -> int:
        return len(self.places)

    def spell(self, tokens: np.ndarray) -> list[bytes]:
        data = self.words.words.data
        return [data[at : at + size].tobytes() for at, size in self.places[tokens].tolist()]

    def restricted(self, tokens: np.ndarray) -> tuple[Graph, np.ndarray]:
        """The graph of these candidates, numbered by their place in `tokens`, and which edges it kept."""
        numbers = np.full(self.candidates, -1, np.int32)
        numbers[tokens] = np.arange(len(tokens))
        graph, renumbered = self.graph, numbers[self.graph.token]
        kept = np.flatnonzero(renumbered >= 0)
        edges = (graph.start[kept], graph.end[kept], renumbered[kept].astype(np.uint32))
        return Graph(graph.counts, graph.first_byte, np.searchsorted(kept, graph.first_edge), *edges), kept


def longest_that_fits(sizes: np.ndarray) -> tuple[int, np.ndarray]:
    """The longest substring to list, for words of these sizes, and the edges that each then has."""
    for longest in (MAX_PRETOKEN_BYTES, 128, 64, 32, 24, 16, 12, 8):
        capped = np.minimum(sizes, longest)
        per_word = (capped - 1) * (sizes + 1) - (capped * (capped + 1) // 2 - 1)
        if per_word.sum() <= MAX_EDGES:
            break
    return longest, per_word


def build_lattice(words: WordCounts) -> Lattice:
    sizes = np.diff(words.words.offsets)
    longest, per_word = longest_that_fits(sizes)
    first_edge = np.concatenate([[0], np.cumsum(per_word)])
    edges = (np.empty(first_edge[-1], dtype) for dtype in (np.uint16, np.uint16, np.uint32))
    graph = Graph(words.counts, words.words.offsets, first_edge, *edges)
    places = _spell_edges(frozen(words.words.data, np.uint8), graph, longest)
    return Lattice(words, graph, places, longest if longest < sizes.max() else None)


@kernel
def words_by_token(graph: Graph, tokens: int) -> tuple[np.ndarray, np.ndarray]:
    """Token t occurs in `words[first[t]:first[t + 1]]`, each listed once."""
    first, last = np.zeros(tokens + 2, np.int64), np.full(tokens, -1, np.int64)
    for word in range(len(graph.counts)):
        for token in graph.token[graph.first_edge[word] : graph.first_edge[word + 1]]:
            first[token + 2] += last[token] != word
            last[token] = word
    first = np.cumsum(first)
    words, last[:] = np.empty(first[-1], np.int32), -1
    for word in range(len(graph.counts)):
        for token in graph.token[graph.first_edge[word] : graph.first_edge[word + 1]]:
            if last[token] != word:
                words[first[token + 1]], last[token] = word, word
                first[token + 1] += 1
    return first[:-1], words
