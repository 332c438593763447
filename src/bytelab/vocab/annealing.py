"""Improves a vocabulary by simulated annealing, with every token's exact worth kept up to date.

A token's worth is what the corpus saves by it, given all the others. With those at hand a proposal costs one
lookup, and only a move that is taken touches the words that hold the token.
"""

from typing import NamedTuple

import numpy as np

from bytelab.segment.jit import inline, kernel, mix, uniform
from bytelab.segment.pretokenize import MAX_PRETOKEN_BYTES
from bytelab.vocab.lattice import Graph, Lattice, words_by_token

_ONLY, _FIRST, _LATER = range(3)  # which of its token's occurrences in its word an edge is


class State(NamedTuple):
    chosen: np.ndarray  # bool [tokens]
    worth: np.ndarray  # int64 [tokens]
    saving: np.ndarray  # int16 [edges], the edge's part in its token's worth, per occurrence of the word
    pieces: np.ndarray  # int64 [words]
    totals: np.ndarray  # int64 [2]: tokens in the corpus, and in the vocabulary
    occurrence: np.ndarray  # uint8 [edges]
    first: np.ndarray
    words: np.ndarray


@inline
def _relax(distance: np.ndarray, reached: int, start: int, end: int) -> int:
    """Carry a forward search over single bytes up to `start`, then over the edge. Returns `start`."""
    for at in range(reached, start):
        distance[at + 1] = min(distance[at + 1], distance[at] + 1)
    distance[end] = min(distance[end], distance[start] + 1)
    return start


@kernel
def _update(graph: Graph, state: State, words: np.ndarray) -> None:
    """Split these words again, and put their part of every worth right."""
    starts, ends, tokens, chosen = graph.start, graph.end, graph.token, state.chosen
    before, after = np.empty(MAX_PRETOKEN_BYTES + 1, np.int32), np.empty(MAX_PRETOKEN_BYTES + 1, np.int32)
    other = np.empty(MAX_PRETOKEN_BYTES + 1, np.int32)
    live = np.empty(1024, np.uint64)
    for word in words:
        first, last = graph.first_edge[word], graph.first_edge[word + 1]
        size, count, alive = graph.first_byte[word + 1] - graph.first_byte[word], graph.counts[word], 0
        if last - first >= len(live):
            live = np.empty(2 * (last - first), np.uint64)
        for index in range(first, last):
            live[alive] = index
            alive += chosen[tokens[np.uint64(index)]]
        for at in range(size + 1):
            before[at], after[at] = at, size - at
        reached = 0
        for index in range(alive):
            reached = _relax(before, reached, starts[live[index]], ends[live[index]])
        _relax(before, reached, size, size)
        index = alive - 1
        for at in range(size - 1, -1, -1):
            best = after[at + 1]
            while index >= 0 and starts[live[index]] == at:
                best = min(best, after[ends[live[index]]])
                index -= 1
            after[at] = best + 1
        pieces = after[0]
        state.totals[0] += count * (pieces - state.pieces[word])
        state.pieces[word] = pieces
        for index in range(first, last):
            edge = np.uint64(index)
            start, token = starts[edge], tokens[edge]
            through = before[start] + 1 + after[ends[edge]]
            saving = max(0, pieces - through)
            if state.occurrence[edge] == _LATER:
                saving = 0
            elif state.occurrence[edge] == _FIRST:
                for at in range(size + 1):
                    other[at] = at
                reached = 0
                for rival in range(first, last):
                    if chosen[tokens[rival]] != (tokens[rival] == token):
                        reached = _relax(other, reached, starts[rival], ends[rival])
                _relax(other, reached, size, size)
                saving = abs(other[size] - pieces)
            elif chosen[token] & (through == pieces):
                # Without this edge, some other one must carry its first byte.
                best = before[start] + 1 + after[start + 1]
                for rival in range(alive):
                    if starts[live[rival]] > start:
                        break
                    if (ends[live[rival]] > start) & (live[rival] != edge):
                        best = min(best, before[starts[live[rival]]] + 1 + after[ends[live[rival]]])
                saving = best - pieces
            state.worth[token] += count * (saving - state.saving[edge])
            state.saving[edge] = saving


@kernel
def _flip(graph: Graph, state: State, token: int) -> None:
    state.chosen[token] = not state.chosen[token]
    state.totals[1] += 1 if state.chosen[token] else -1
    _update(graph, state, state.words[state.first[token] : state.first[token + 1]])


@kernel
def _sweeps(graph: Graph, state: State, budget: int, price: float, heat: float, sweeps: int, seed: int) -> float:
    """Metropolis sweeps, in which a place in the vocabulary costs `price`. Returns the price that fills the budget."""
    counter = mix(np.uint64(seed))
    stiffness = 2.0 / max(budget, 20)
    for _ in range(sweeps):
        for token in range(len(state.chosen)):
            asked = price * (1 + stiffness * (state.totals[1] - budget + 0.5 - state.chosen[token]))
            harm = (state.worth[token] - asked) * (1 if state.chosen[token] else -1) / (heat * price)
            if harm < 12:
                counter += np.uint64(1)
                # Glauber's rule, which lets a token near the price rest for half of the sweeps.
                if uniform(counter) * (1 + np.exp(harm)) < 1:
                    _flip(graph, state, token)
        price = max(0.05, price * np.exp(0.2 * min(1.0, stiffness * (state.totals[1] - budget))))
    return price


@kernel
def _extreme(state: State, among_chosen: bool) -> int:
    """The chosen token of least worth, or the other of most."""
    best, sign = -1, 1 if among_chosen else -1
    for token in range(len(state.chosen)):
        better = best < 0 or sign * state.worth[token] < sign * state.worth[best]
        if state.chosen[token] == among_chosen and better:
            best = token
    return best


@kernel
def _settle(graph: Graph, state: State, budget: int) -> None:
    """Meet the budget exactly, then swap the worst token for the best one left while that helps."""
    while state.totals[1] != min(budget, len(state.chosen)):
        _flip(graph, state, _extreme(state, state.totals[1] > budget))
    while 0 < budget < len(state.chosen):
        before = state.totals[0]
        for adds_first in (True, False):
            _flip(graph, state, _extreme(state, not adds_first))
            _flip(graph, state, _extreme(state, adds_first))
        if state.totals[0] == before:
            break


@kernel
def _occurrences(graph: Graph, tokens: int) -> np.ndarray:
    occurrence, first_seen = np.zeros(len(graph.token), np.uint8), np.full(tokens, -1, np.int64)
    for word in range(len(graph.counts)):
        for edge in range(graph.first_edge[word], graph.first_edge[word + 1]):
            if first_seen[graph.token[edge]] >= graph.first_edge[word]:
                occurrence[first_seen[graph.token[edge]]], occurrence[edge] = _FIRST, _LATER
            else:
                first_seen[graph.token[edge]] = edge
    return occurrence


class Annealer:
    """Searches among the candidates `pool`, starting from `start`, which it must hold."""

    def __init__(self, lattice: Lattice, pool: np.ndarray, start: np.ndarray, budget: int, price: float) -> None:
        self.pool, self.budget, self.price = pool, budget, max(price, 0.5)
        graph = self._graph = lattice.restricted(pool)[0]
        self._state = State(
            np.isin(pool, start),
            np.zeros(len(pool), np.int64),
            np.zeros(len(graph.token), np.int16),
            np.zeros(len(graph.counts), np.int64),
            np.array([0, len(start)]),
            _occurrences(graph, len(pool)),
            *words_by_token(graph, len(pool)),
        )
        _update(graph, self._state, np.arange(len(graph.counts), dtype=np.int32))

    @property
    def worth(self) -> np.ndarray:
        return self._state.worth

    def sweep(self, heat: float, sweeps: int, seed: int) -> None:
        """`heat` is the temperature as a share of the price."""
        self.price = _sweeps(self._graph, self._state, self.budget, self.price, heat, sweeps, seed)

    def settle(self) -> tuple[int, np.ndarray]:
        """The corpus's tokens and the vocabulary, at a local optimum of the right size."""
        _settle(self._graph, self._state, self.budget)
        return int(self._state.totals[0]), self.pool[self._state.chosen]
