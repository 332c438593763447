"""GreedTok (Lim et al., arXiv 2501.06246): take the token that covers the most uncovered byte pairs, and repeat.

An occurrence counts if neither of its ends lies inside a placed token; a token's own are placed from the left.
On a tie, the substring seen first in the sorted pre-tokens wins.
"""

import heapq

import numpy as np

from bytelab.segment.jit import kernel
from bytelab.segment.vocabulary import BYTES, Vocabulary
from bytelab.vocab.lattice import Graph, Lattice, build_lattice, words_by_token
from bytelab.vocab.training_text import Built, TrainingText

METHOD = "priority"
UNSPACED_BYTES = 500_000


@kernel
def _credit(graph: Graph, word: int, joined: np.ndarray, sign: int, gains: np.ndarray, reach: np.ndarray) -> None:
    """Add or take back what this word gives each candidate. `reach` is scratch, and is left at zero."""
    first, last = graph.first_edge[word], graph.first_edge[word + 1]
    base = graph.first_byte[word]
    for edge in range(first, last):
        start, end, token = graph.start[edge], graph.end[edge], graph.token[edge]
        if start >= reach[token] and not joined[base + start] and not joined[base + end]:
            reach[token] = end
            for at in range(base + start + 1, base + end):
                gains[token] += sign * graph.counts[word] * (not joined[at])
    for edge in range(first, last):
        reach[graph.token[edge]] = 0


@kernel
def _cover(graph: Graph, candidates: int, wanted: int, first: np.ndarray, words: np.ndarray) -> tuple[np.ndarray, int]:
    joined = np.zeros(graph.first_byte[-1] + 1, np.bool_)  # the gap before a byte lies inside a token
    gains, reach = np.zeros(candidates, np.int64), np.zeros(candidates, np.uint16)
    for word in range(len(graph.counts)):
        _credit(graph, word, joined, 1, gains, reach)
    queued = gains.copy()  # a candidate's key in the heap, never below its gain
    heap = [(-gains[token], token) for token in range(candidates)]
    heapq.heapify(heap)
    chosen, count, last_gain = np.empty(wanted, np.int64), 0, 0
    while count < wanted and heap:
        key, token = heapq.heappop(heap)
        if -key != queued[token]:
            continue
        if gains[token] != -key:
            queued[token] = gains[token]
            heapq.heappush(heap, (-gains[token], token))
            continue
        if gains[token] == 0:
            break
        chosen[count], last_gain, queued[token] = token, gains[token], -1
        count += 1
        for word in words[first[token] : first[token + 1]]:
            _credit(graph, word, joined, -1, gains, reach)
            for edge in range(graph.first_edge[word], graph.first_edge[word + 1]):
                start, end = graph.first_byte[word] + graph.start[edge], graph.first_byte[word] + graph.end[edge]
                if graph.token[edge] == token and not joined[start] and not joined[end]:
                    joined[start + 1 : end] = True
            _credit(graph, word, joined, 1, gains, reach)
            for other in graph.token[graph.first_edge[word] : graph.first_edge[word + 1]]:
                if 0 <= queued[other] < gains[other]:
                    queued[other] = gains[other]
                    heapq.heappush(heap, (-gains[other], np.int64(other)))  # type: ignore[misc]
    return chosen[:count], last_gain


def greedy_cover(lattice: Lattice, wanted: int) -> tuple[np.ndarray, int]:
    """Up to `wanted` candidates in the order taken, and the last one's gain."""
    index = words_by_token(lattice.graph, lattice.candidates)
    return _cover(lattice.graph, lattice.candidates, min(wanted, lattice.candidates), *index)


def build(text: TrainingText, size: int) -> Built:
    lattice = build_lattice(text.words)
    return Built(Vocabulary.from_tokens(lattice.spell(greedy_cover(lattice, size - len(BYTES))[0]), METHOD))
