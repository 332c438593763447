"""The linear relaxation, solved by primal-dual hybrid gradient (Chambolle and Pock 2011) over a growing set of tokens.

One unit of flow x crosses each word. An edge's flow is at most its token's y, and the y sum to at most K.
Any potentials on the nodes prove a bound, for all substrings and not only those in the set: an edge is priced at
its rise in potential beyond the word's count, and the K dearest tokens are paid for. Tokens outside the set
that come near being among those K join it.
"""

from typing import NamedTuple

import numpy as np

from bytelab.segment.jit import approximate, kernel
from bytelab.segment.pretokenize import MAX_PRETOKEN_BYTES
from bytelab.vocab.lattice import Graph, Lattice

SCALE = 1 << 16  # a price of one token, as an integer
OVERSHOOT = 1.8
PRIMAL_WEIGHT = 1.5
JOINING_SHARE = 0.9  # of the K-th price
_NODES = MAX_PRETOKEN_BYTES + 1


class State(NamedTuple):
    """Duals are per occurrence of a word, that is, divided by its count. That evens out the step sizes."""

    flow: np.ndarray  # [edges]
    toll: np.ndarray  # [edges], the dual of flow ≤ y
    byte_flow: np.ndarray  # [bytes]
    potential: np.ndarray  # [bytes], of the node after each byte; a word's first node has zero
    node_step: np.ndarray  # [bytes]
    y: np.ndarray  # [tokens]
    y_step: np.ndarray  # [tokens]
    threshold: np.ndarray  # [2]: the dual of the budget, and its step


@approximate
def _iterate(graph: Graph, state: State, budget: int, iterations: int, weight: float) -> None:
    flow, toll, byte_flow, potential, y = state.flow, state.toll, state.byte_flow, state.potential, state.y
    starts, ends, tokens = graph.start, graph.end, graph.token
    zero, one, two = np.float32(0), np.float32(1), np.float32(2)
    edge_step, byte_step, toll_step = np.float32(weight / 3), np.float32(weight / 2), np.float32(0.5 / weight)
    overshoot = np.float32(OVERSHOOT)
    price, ahead = np.zeros(len(y), np.float64), np.empty(len(y), np.float32)
    height, surplus = np.zeros(_NODES, np.float32), np.zeros(_NODES, np.float32)
    for word in range(len(graph.counts)):
        for edge in range(graph.first_edge[word], graph.first_edge[word + 1]):
            price[tokens[edge]] += graph.counts[word] * toll[edge]
    for _ in range(iterations):
        total = 0.0
        for token in range(len(y)):
            moved = min(1.0, max(0.0, y[token] + state.y_step[token] * (price[token] - state.threshold[0])))
            ahead[token] = 2 * moved - y[token]
            y[token] = min(1.0, max(0.0, y[token] + OVERSHOOT * (moved - y[token])))
            total += ahead[token]
            price[token] = 0
        state.threshold[0] = max(0.0, state.threshold[0] + OVERSHOOT * state.threshold[1] * (total - budget))
        for word in range(len(graph.counts)):
            base, count = np.uint64(graph.first_byte[word]), np.float64(graph.counts[word])
            size = np.uint64(graph.first_byte[word + 1]) - base
            leaving = zero
            for at in range(size - np.uint64(1), -1, -1):
                here, after = base + np.uint64(at), np.uint64(at + 1)
                height[after] = potential[here]
                rise = potential[here] - (potential[here - np.uint64(1)] if at else zero)
                new = max(zero, byte_flow[here] + byte_step * (rise - one))
                extrapolated = two * new - byte_flow[here]
                byte_flow[here] = max(zero, byte_flow[here] + overshoot * (new - byte_flow[here]))
                surplus[after], leaving = extrapolated - leaving, extrapolated
            surplus[size] -= one
            for index in range(graph.first_edge[word], graph.first_edge[word + 1]):
                edge = np.uint64(index)
                start, end, token, old = starts[edge], ends[edge], tokens[edge], flow[edge]
                new = max(zero, old + edge_step * (height[end] - height[start] - one - toll[edge]))
                extrapolated = two * new - old
                flow[edge] = max(zero, old + overshoot * (new - old))
                surplus[start] -= extrapolated
                surplus[end] += extrapolated
                toll[edge] = max(zero, toll[edge] + overshoot * toll_step * (extrapolated - ahead[token]))
                price[token] += count * toll[edge]
            for at in range(size):
                potential[base + at] -= overshoot * state.node_step[base + at] * surplus[at + np.uint64(1)]
            surplus[0] = zero


@kernel
def _byte_prices(graph: Graph, state: State) -> np.ndarray:
    """Integer prices whose running sums are feasible potentials, near the solver's and tight at each word's end."""
    prices = np.empty(graph.first_byte[-1], np.int64)
    to_end, height = np.empty(_NODES), np.empty(_NODES)
    for word in range(len(graph.counts)):
        base, size = graph.first_byte[word], graph.first_byte[word + 1] - graph.first_byte[word]
        to_end[size], edge = 0.0, graph.first_edge[word + 1] - 1
        for at in range(size - 1, -1, -1):
            to_end[at], height[at + 1] = to_end[at + 1] + 1, np.inf
            while edge >= graph.first_edge[word] and graph.start[edge] == at:
                to_end[at] = min(to_end[at], to_end[graph.end[edge]] + 1 + max(0.0, state.toll[edge]))
                edge -= 1
        height[0], edge, unit = 0.0, graph.first_edge[word], graph.counts[word] * SCALE
        for at in range(size):
            while edge < graph.first_edge[word + 1] and graph.start[edge] == at:
                end = graph.end[edge]
                height[end] = min(height[end], height[at] + 1 + max(0.0, state.toll[edge]))
                edge += 1
            wanted = max(state.potential[base + at], to_end[0] - to_end[at + 1])
            height[at + 1] = min(height[at + 1], height[at] + 1, wanted)
            prices[base + at] = min(unit, round(height[at + 1] * unit) - round(height[at] * unit))
    return prices


@kernel
def _token_prices(graph: Graph, byte_prices: np.ndarray, candidates: int) -> np.ndarray:
    totals, height = np.zeros(candidates, np.int64), np.zeros(_NODES, np.int64)
    for word in range(len(graph.counts)):
        for at in range(graph.first_byte[word + 1] - graph.first_byte[word]):
            height[at + 1] = height[at] + byte_prices[graph.first_byte[word] + at]
        for edge in range(graph.first_edge[word], graph.first_edge[word + 1]):
            excess = height[graph.end[edge]] - height[graph.start[edge]] - graph.counts[word] * SCALE
            if excess > 0:
                totals[graph.token[edge]] += excess
    return totals


class Relaxation:
    def __init__(self, lattice: Lattice, budget: int, start: np.ndarray, threshold: float) -> None:
        """`start` is a good vocabulary, and `threshold` what its last token saved."""
        self.lattice, self.budget = lattice, budget
        self.tokens, self._edges = np.empty(0, np.int64), np.empty(0, np.int64)
        self.token_prices = np.zeros(lattice.candidates)
        # One token for each word is the bound to beat.
        sizes = np.diff(lattice.graph.first_byte)
        self.byte_prices = np.zeros(sizes.sum(), np.int64)
        self.byte_prices[lattice.graph.first_byte[:-1]] = lattice.graph.counts * SCALE
        self.scaled_bound = int(self.byte_prices.sum())
        per_byte, none = np.zeros(sizes.sum(), np.float32), np.empty(0, np.float32)
        self._state = State(
            none, none, per_byte.copy(), per_byte.copy(), per_byte, none, none, np.array([threshold, 0.0])
        )
        self._admit(start)
        self._state.y[:] = 1

    @property
    def bound(self) -> int:
        return -(-self.scaled_bound // SCALE)

    @property
    def y(self) -> np.ndarray:
        return self._state.y

    @property
    def threshold(self) -> float:
        """What the last token of the budget saves."""
        return max(float(self._state.threshold[0]), 0.0)

    def _admit(self, tokens: np.ndarray) -> None:
        old, self.tokens = self._state, np.concatenate([self.tokens, tokens])
        graph, edges = self.lattice.restricted(self.tokens)
        flow, toll = np.zeros((2, len(edges)), np.float32)
        per_word = np.diff(graph.first_edge)
        base = np.repeat(graph.first_byte[:-1], per_word)
        before, after = (base + graph.start - 1)[graph.start > 0], base + graph.end - 1
        rise = old.potential[after] - np.where(graph.start > 0, old.potential[base + graph.start - 1], 0)
        toll[:] = np.maximum(0, rise - 1)
        kept = np.searchsorted(edges, self._edges)
        flow[kept], toll[kept] = old.flow, old.toll
        degree = 2 + np.bincount(np.concatenate([before, after]), minlength=len(old.potential))
        # Diagonal steps (Pock and Chambolle 2011), with each word's rows scaled by its count.
        row_scale = max(self.threshold, 1.0)
        load = np.bincount(graph.token, np.repeat(graph.counts, per_word), len(self.tokens)) + row_scale
        self._graph, self._edges = graph, edges
        self._state = old._replace(
            flow=flow,
            toll=toll,
            node_step=(1 / (PRIMAL_WEIGHT * degree)).astype(np.float32),
            y=np.concatenate([old.y, np.zeros(len(tokens))]),
            y_step=PRIMAL_WEIGHT / load,
            threshold=np.array([old.threshold[0], row_scale / (PRIMAL_WEIGHT * max(1, len(self.tokens)))]),
        )

    def advance(self, iterations: int) -> None:
        """Iterate, keep the bound if it is the best so far, and admit the tokens that it shows to be missing."""
        _iterate(self._graph, self._state, self.budget, iterations, PRIMAL_WEIGHT)
        byte_prices = _byte_prices(self._graph, self._state)
        prices = _token_prices(self.lattice.graph, byte_prices, self.lattice.candidates)
        dearest = np.sort(prices[prices > 0])[::-1][: self.budget]
        if (scaled_bound := int(byte_prices.sum()) - int(dearest.sum())) > self.scaled_bound:
            self.scaled_bound, self.byte_prices = scaled_bound, byte_prices
        self.token_prices = prices / SCALE
        outside = self.token_prices.copy()
        outside[self.tokens] = 0
        if (outside > self.threshold).any():
            near = np.flatnonzero(outside > JOINING_SHARE * self.threshold)
            self._admit(near[np.argsort(-outside[near], kind="stable")[: max(self.budget, 1000)]])
