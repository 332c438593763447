"""Primal-dual hybrid gradient (Chambolle and Pock 2011) on the relaxation, with diagonal steps and overshoot.

One unit of flow crosses each word. An edge's flow is at most its token's y, and the y sum to at most K.
A word's rows are scaled by its count, so its duals are per occurrence and all words converge alike.
"""

from typing import NamedTuple

import numpy as np

from bytelab.segment.jit import approximate, inline
from bytelab.segment.pretokenize import MAX_PRETOKEN_BYTES
from bytelab.vocab.cuts import Cuts
from bytelab.vocab.lattice import Graph

OVERSHOOT = 1.8
PRIMAL_WEIGHT = 1.5
TRIANGLE_SHARE = 0.05  # of the threshold: the scale of a triangle's row


class State(NamedTuple):
    flow: np.ndarray  # float32 [edges]
    toll: np.ndarray  # float32 [edges], the dual of flow ≤ y
    byte_flow: np.ndarray  # float32 [bytes]
    potential: np.ndarray  # float32 [bytes], of the node after each byte; a word's first node has zero
    y: np.ndarray  # float64 [tokens]
    threshold: np.ndarray  # float64 [1], the dual of the budget


class Steps(NamedTuple):
    flow: np.ndarray
    potential: np.ndarray
    y: np.ndarray
    either: np.ndarray
    threshold: float
    triangle: float


def steps_for(graph: Graph, state: State, cuts: Cuts) -> Steps:
    per_word = np.diff(graph.first_edge)
    base = np.repeat(graph.first_byte[:-1], per_word)
    nodes = np.concatenate([(base + graph.start - 1)[graph.start > 0], base + graph.end - 1])
    budget_scale = max(float(state.threshold[0]), 1.0)
    triangle_scale = TRIANGLE_SHARE * budget_scale

    def load(users: np.ndarray, weights: np.ndarray, in_triangles: np.ndarray, size: int) -> np.ndarray:
        return np.bincount(users, weights, size) + triangle_scale * np.bincount(in_triangles.ravel(), minlength=size)

    return Steps(
        (PRIMAL_WEIGHT / (3 + np.bincount(cuts.overlap_edges.ravel(), minlength=len(state.flow)))).astype(np.float32),
        (1 / PRIMAL_WEIGHT / (2 + np.bincount(nodes, minlength=len(state.potential)))).astype(np.float32),
        PRIMAL_WEIGHT
        / (load(graph.token, np.repeat(graph.counts, per_word), cuts.triangle_tokens, len(state.y)) + budget_scale),
        PRIMAL_WEIGHT / load(cuts.overlap_pair, cuts.overlap_count, cuts.triangle_pairs, len(cuts.either)),
        budget_scale / PRIMAL_WEIGHT / max(1, len(state.y)),
        triangle_scale / PRIMAL_WEIGHT / 6,
    )


@inline
def _move_shares(shares: np.ndarray, steps: np.ndarray, gains: np.ndarray, cost: float, ahead: np.ndarray) -> None:
    """A step for variables in [0, 1]. `ahead` gets their extrapolation, and `gains` is cleared."""
    for index in range(len(shares)):
        moved = min(1.0, max(0.0, shares[index] + steps[index] * (gains[index] - cost)))
        ahead[index] = 2 * moved - shares[index]
        shares[index] = min(1.0, max(0.0, shares[index] + OVERSHOOT * (moved - shares[index])))
        gains[index] = 0


@approximate
def _move_words(
    graph: Graph,
    state: State,
    steps: Steps,
    y_ahead: np.ndarray,
    surcharge: np.ndarray,
    flow_ahead: np.ndarray,
    price: np.ndarray,
) -> None:
    """Flows, then tolls and potentials, a word at a time. Sums each token's `price`, and clears `surcharge`."""
    flow, toll, byte_flow, potential = state.flow, state.toll, state.byte_flow, state.potential
    starts, ends, tokens, flow_step, node_step = graph.start, graph.end, graph.token, steps.flow, steps.potential
    zero, one, two, overshoot = np.float32(0), np.float32(1), np.float32(2), np.float32(OVERSHOOT)
    byte_step, toll_step = np.float32(PRIMAL_WEIGHT / 2), np.float32(OVERSHOOT / 2 / PRIMAL_WEIGHT)
    height, surplus = np.zeros((2, MAX_PRETOKEN_BYTES + 1), np.float32)
    for word in range(len(graph.counts)):
        base, count = graph.first_byte[word], np.float64(graph.counts[word])
        size, leaving = graph.first_byte[word + 1] - base, zero
        for at in range(size - 1, -1, -1):
            here, after = np.uint64(base + at), np.uint64(at + 1)
            height[after], old = potential[here], byte_flow[here]
            rise = potential[here] - (potential[here - np.uint64(1)] if at else zero)
            new = max(zero, old + byte_step * (rise - one))
            # Clamped, or a variable on its way to zero would flip sign down into slow denormal numbers.
            byte_flow[here] = max(zero, old + overshoot * (new - old))
            surplus[after], leaving = two * new - old - leaving, two * new - old
        surplus[size] -= one
        for index in range(graph.first_edge[word], graph.first_edge[word + 1]):
            edge = np.uint64(index)
            start, end, token, old = starts[edge], ends[edge], tokens[edge], flow[edge]
            new = max(zero, old + flow_step[edge] * (height[end] - height[start] - one - toll[edge] - surcharge[edge]))
            ahead = two * new - old
            flow[edge], flow_ahead[edge], surcharge[edge] = max(zero, old + overshoot * (new - old)), ahead, zero
            surplus[start] -= ahead
            surplus[end] += ahead
            toll[edge] = max(zero, toll[edge] + toll_step * (ahead - y_ahead[token]))
            price[token] += count * toll[edge]
        for at in range(size):
            potential[np.uint64(base + at)] -= overshoot * node_step[np.uint64(base + at)] * surplus[np.uint64(at + 1)]
        surplus[0] = zero


@approximate
def _move_cuts(
    cuts: Cuts,
    step: float,
    pace: float,
    flow: np.ndarray,
    y: np.ndarray,
    either: np.ndarray,
    surcharge: np.ndarray,
    price: np.ndarray,
    gain: np.ndarray,
) -> None:
    """The cuts' prices, and what they add to edges, tokens and pairs. At a `pace` of zero they are only summed."""
    edges, prices, overlap_step = cuts.overlap_edges, cuts.overlap_price, np.float32(pace / 3 / PRIMAL_WEIGHT)
    for row in range(len(prices)):
        one, two, pair = np.uint64(edges[row, 0]), np.uint64(edges[row, 1]), np.uint64(cuts.overlap_pair[row])
        new = prices[row] = max(np.float32(0), prices[row] + overlap_step * (flow[one] + flow[two] - either[pair]))
        surcharge[one] += new
        surcharge[two] += new
        gain[pair] += cuts.overlap_count[row] * new
    for row in range(len(cuts.triangle_price)):
        excess = -1.0
        for corner in range(3):
            excess += either[cuts.triangle_pairs[row, corner]] - y[cuts.triangle_tokens[row, corner]]
        cuts.triangle_price[row] = max(0.0, cuts.triangle_price[row] + pace * step * excess)
        for corner in range(3):
            gain[cuts.triangle_pairs[row, corner]] -= cuts.triangle_price[row]
            price[cuts.triangle_tokens[row, corner]] += cuts.triangle_price[row]


def iterate(graph: Graph, state: State, cuts: Cuts, steps: Steps, budget: int, iterations: int) -> np.ndarray:
    """Returns each edge's whole charge: its toll, and the prices of its overlaps."""
    surcharge, flow_ahead = np.zeros((2, len(state.flow)), np.float32)
    y_ahead, either_ahead = np.zeros(len(state.y), np.float32), np.zeros(len(cuts.either), np.float32)
    counts = np.repeat(graph.counts, np.diff(graph.first_edge))
    price, gain = np.bincount(graph.token, counts * state.toll, len(state.y)).astype(float), np.zeros(len(cuts.either))
    _move_cuts(cuts, steps.triangle, 0.0, flow_ahead, y_ahead, either_ahead, surcharge, price, gain)
    for _ in range(iterations):
        _move_shares(state.y, steps.y, price, state.threshold[0], y_ahead)
        _move_shares(cuts.either, steps.either, gain, 0.0, either_ahead)
        excess = y_ahead.sum(dtype=float) - budget
        state.threshold[0] = max(0.0, state.threshold[0] + OVERSHOOT * steps.threshold * excess)
        _move_words(graph, state, steps, y_ahead, surcharge, flow_ahead, price)
        _move_cuts(cuts, steps.triangle, OVERSHOOT, flow_ahead, y_ahead, either_ahead, surcharge, price, gain)
    return state.toll + surcharge
