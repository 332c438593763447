"""The lower bound: the linear relaxation with cuts, solved over a growing set of tokens.

Any potentials on the nodes prove a bound, for all substrings and not only those in the set; `checker` says how.
Tokens outside the set whose price comes near the K dearest join it.
"""

from dataclasses import dataclass

import numpy as np

from bytelab.segment.jit import kernel
from bytelab.segment.pretokenize import MAX_PRETOKEN_BYTES
from bytelab.vocab.cuts import no_cuts, revised
from bytelab.vocab.gradient import State, iterate, steps_for
from bytelab.vocab.lattice import Graph, Lattice

SCALE = 1 << 16  # a price of one token, as an integer
JOINING_SHARE = 0.9  # of the threshold
_NODES = MAX_PRETOKEN_BYTES + 1


@kernel
def _byte_prices(graph: Graph, potential: np.ndarray, charge: np.ndarray) -> np.ndarray:
    """Integer prices whose running sums are feasible potentials, near the solver's and tight at each word's end."""
    prices = np.empty(graph.first_byte[-1], np.int64)
    to_end, height = np.empty(_NODES), np.empty(_NODES)
    for word in range(len(graph.counts)):
        base, size = graph.first_byte[word], graph.first_byte[word + 1] - graph.first_byte[word]
        to_end[size], edge = 0.0, graph.first_edge[word + 1] - 1
        for at in range(size - 1, -1, -1):
            to_end[at], height[at + 1] = to_end[at + 1] + 1, np.inf
            while edge >= graph.first_edge[word] and graph.start[edge] == at:
                to_end[at] = min(to_end[at], to_end[graph.end[edge]] + 1 + charge[edge])
                edge -= 1
        height[0], edge, unit = 0.0, graph.first_edge[word], graph.counts[word] * SCALE
        for at in range(size):
            while edge < graph.first_edge[word + 1] and graph.start[edge] == at:
                end = graph.end[edge]
                height[end] = min(height[end], height[at] + 1 + charge[edge])
                edge += 1
            wanted = max(potential[base + at], to_end[0] - to_end[at + 1])
            height[at + 1] = min(height[at + 1], height[at] + 1, wanted)
            prices[base + at] = min(unit, round(height[at + 1] * unit) - round(height[at] * unit))
    return prices


@kernel
def _token_prices(
    graph: Graph, byte_prices: np.ndarray, relieved: np.ndarray, relief: np.ndarray, totals: np.ndarray
) -> None:
    """Add each edge's excess to its token. `relieved` lists edges, ascending, whose overlaps bear part of it."""
    height, index = np.zeros(_NODES, np.int64), 0
    for word in range(len(graph.counts)):
        for at in range(graph.first_byte[word + 1] - graph.first_byte[word]):
            height[at + 1] = height[at] + byte_prices[graph.first_byte[word] + at]
        for edge in range(graph.first_edge[word], graph.first_edge[word + 1]):
            excess = height[graph.end[edge]] - height[graph.start[edge]] - graph.counts[word] * SCALE
            if index < len(relieved) and relieved[index] == edge:
                excess -= relief[index]
                index += 1
            if excess > 0:
                totals[graph.token[edge]] += excess


def _sums(groups: np.ndarray, values: np.ndarray, size: int) -> np.ndarray:
    totals = np.zeros(size, np.int64)
    np.add.at(totals, groups, values)
    return totals


@dataclass(frozen=True)
class Prices:
    """A solution of the dual, in integers, with edges and tokens numbered as in the whole lattice."""

    scaled_bound: int
    bytes: np.ndarray
    overlap_edges: np.ndarray
    overlaps: np.ndarray
    triangle_tokens: np.ndarray
    triangles: np.ndarray


class Relaxation:
    def __init__(self, lattice: Lattice, budget: int, start: np.ndarray, threshold: float) -> None:
        """`start` is a good vocabulary, and `threshold` what its last token saved."""
        self.lattice, self.budget, self._cuts = lattice, budget, no_cuts()
        self.tokens = self._edges = nothing = np.empty(0, np.int64)
        self.token_prices = np.zeros(lattice.candidates)
        size, none = lattice.graph.first_byte[-1], np.empty(0, np.float32)
        one_per_word = np.zeros(size, np.int64)
        one_per_word[lattice.graph.first_byte[:-1]] = lattice.graph.counts * SCALE
        self.best = Prices(
            int(one_per_word.sum()),
            one_per_word,
            self._cuts.overlap_edges,
            nothing,
            self._cuts.triangle_tokens,
            nothing,
        )
        self._state = State(
            none,
            none,
            np.zeros(size, np.float32),
            np.zeros(size, np.float32),
            np.empty(0),
            np.array([float(threshold)]),
        )
        self._admit(start)
        self._state.y[:] = 1

    @property
    def bound(self) -> int:
        return -(-self.best.scaled_bound // SCALE)

    @property
    def y(self) -> np.ndarray:
        return self._state.y

    @property
    def threshold(self) -> float:
        """What the last token of the budget saves."""
        return float(self._state.threshold[0])

    def _admit(self, tokens: np.ndarray) -> None:
        old, self.tokens = self._state, np.concatenate([self.tokens, tokens])
        graph, edges = self.lattice.restricted(self.tokens)
        base = np.repeat(graph.first_byte[:-1], np.diff(graph.first_edge)) - 1
        rise = old.potential[base + graph.end] - np.where(graph.start > 0, old.potential[base + graph.start], 0)
        flow, toll = np.zeros(len(edges), np.float32), np.maximum(0, rise - 1).astype(np.float32)
        kept = np.searchsorted(edges, self._edges)
        flow[kept], toll[kept] = old.flow, old.toll
        self._graph, self._edges = graph, edges
        self._state = old._replace(flow=flow, toll=toll, y=np.concatenate([old.y, np.zeros(len(tokens))]))
        self._cuts = self._cuts._replace(overlap_edges=kept[self._cuts.overlap_edges])
        self._steps = steps_for(graph, self._state, self._cuts)

    def cut(self) -> None:
        """Bring the cuts up to date. Worth it once the plain bound has nearly settled."""
        self._cuts = revised(self._cuts, self._graph, self._state.flow, self._state.toll, self._state.y)
        self._steps = steps_for(self._graph, self._state, self._cuts)

    def _prices(self, charge: np.ndarray) -> tuple[Prices, np.ndarray]:
        """The current duals, rounded, and the price that they give each candidate."""
        cuts, byte_prices = self._cuts, _byte_prices(self._graph, self._state.potential, charge)
        overlaps = (cuts.overlap_price * cuts.overlap_count * SCALE).round().astype(np.int64)
        triangles = (cuts.triangle_price * SCALE).round().astype(np.int64)
        edges, triples = self._edges[cuts.overlap_edges], self.tokens[cuts.triangle_tokens]
        relief = _sums(cuts.overlap_edges.ravel(), overlaps.repeat(2), len(self._edges))
        totals = _sums(triples.ravel(), triangles.repeat(3), self.lattice.candidates)
        _token_prices(self.lattice.graph, byte_prices, self._edges[relief > 0], relief[relief > 0], totals)
        pairs = len(cuts.pair_key)
        owed = _sums(cuts.overlap_pair, overlaps, pairs) - _sums(
            cuts.triangle_pairs.ravel(), triangles.repeat(3), pairs
        )
        paid = triangles.sum() + owed[owed > 0].sum() + np.sort(totals[totals > 0])[::-1][: self.budget].sum()
        return Prices(int(byte_prices.sum() - paid), byte_prices, edges, overlaps, triples, triangles), totals / SCALE

    def advance(self, iterations: int) -> None:
        """Iterate, keep the bound if it is the best so far, and admit the tokens that it shows to be missing."""
        charge = iterate(self._graph, self._state, self._cuts, self._steps, self.budget, iterations)
        prices, self.token_prices = self._prices(charge)
        if prices.scaled_bound > self.best.scaled_bound:
            self.best = prices
        outside = self.token_prices.copy()
        outside[self.tokens] = 0
        if (outside > self.threshold).any():
            near = np.flatnonzero(outside > JOINING_SHARE * self.threshold)
            self._admit(near[np.argsort(-outside[near], kind="stable")[: max(self.budget, 1000)]])
