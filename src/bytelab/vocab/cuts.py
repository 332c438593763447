"""Cuts for the relaxation: three tokens that overlap in pairs cannot all stand in for one another.

Two overlapping edges are never both on a path, so their flows sum to at most u, which is 1 if either token is
chosen. For any three tokens, u(a,b) + u(b,c) + u(a,c) ≤ y(a) + y(b) + y(c) + 1. The plain relaxation breaks that
with y = ½ each. All words share one u per pair of tokens, so one cut acts on all of them.
"""

from typing import NamedTuple

import numpy as np

from bytelab.segment.jit import kernel
from bytelab.segment.tables import ABSENT, empty_table, slot_of
from bytelab.vocab.lattice import Graph

MIN_FLOW = 0.03
MIN_VIOLATION = 0.03
NEW_TRIANGLES_PER_PAIR = 4


class Cuts(NamedTuple):
    overlap_edges: np.ndarray  # int64 [overlaps, 2]
    overlap_pair: np.ndarray  # int64 [overlaps]
    overlap_count: np.ndarray  # float64 [overlaps], of the word
    overlap_price: np.ndarray  # float32 [overlaps], per occurrence of the word
    pair_key: np.ndarray  # int64 [pairs], ascending: a · 2³² + b, with a < b
    either: np.ndarray  # float64 [pairs]: u
    triangle_tokens: np.ndarray  # int64 [triangles, 3], ascending in each row
    triangle_pairs: np.ndarray  # int64 [triangles, 3]
    triangle_price: np.ndarray  # float64 [triangles]


def no_cuts() -> Cuts:
    whole, real = np.empty(0, np.int64), np.empty(0)
    triples = whole.reshape(0, 3)
    return Cuts(whole.reshape(0, 2), whole, real, real.astype(np.float32), whole, real, triples, triples, real)


@kernel
def _overlaps(graph: Graph, live: np.ndarray) -> np.ndarray:
    """Rows (edge, edge, word) for the overlapping edges of different tokens among `live`, which is ascending."""
    found, count, word = np.empty((1024, 3), np.int64), 0, 0
    for index, edge in enumerate(live):
        while graph.first_edge[word + 1] <= edge:
            word += 1
        for other in live[index + 1 :]:
            if other >= graph.first_edge[word + 1] or graph.start[other] >= graph.end[edge]:
                break
            if graph.token[other] != graph.token[edge]:
                if count == len(found):
                    found = np.concatenate((found, found))
                found[count, 0], found[count, 1], found[count, 2] = edge, other, word
                count += 1
    return found[:count]


@kernel
def _violated_triangles(keys: np.ndarray, demand: np.ndarray, stake: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Rows of three tokens, the most promising first, and only a few on any one pair."""
    table = empty_table(len(keys))
    for pair, key in enumerate(keys):
        slot = slot_of(table, key)
        table[slot, 0], table[slot, 1] = key, pair
    found = []
    for ab in range(len(keys)):
        a, b = keys[ab] >> 32, keys[ab] & 0xFFFFFFFF
        for ac in range(ab + 1, len(keys)):
            if keys[ac] >> 32 != a:
                break
            c = keys[ac] & 0xFFFFFFFF
            bc = table[slot_of(table, (b << 32) | c), 1]
            violation = demand[ab] + demand[ac] + demand[bc] - y[a] - y[b] - y[c] - 1
            if bc != ABSENT and violation > MIN_VIOLATION:
                found.append((-violation * min(stake[ab], stake[ac], stake[bc]), ab, ac, bc))
    found.sort()
    uses, triangles, count = np.zeros(len(keys), np.int64), np.empty((len(found), 3), np.int64), 0
    for _, ab, ac, bc in found:
        if max(uses[ab], uses[ac], uses[bc]) < NEW_TRIANGLES_PER_PAIR:
            uses[ab], uses[ac], uses[bc] = uses[ab] + 1, uses[ac] + 1, uses[bc] + 1
            triangles[count, 0], triangles[count, 1], triangles[count, 2] = (
                keys[ab] >> 32,
                keys[bc] >> 32,
                keys[bc] & 0xFFFFFFFF,
            )
            count += 1
    return triangles[:count]


def _keys(one: np.ndarray, two: np.ndarray) -> np.ndarray:
    one, two = one.astype(np.int64), two.astype(np.int64)
    return np.minimum(one, two) << 32 | np.maximum(one, two)


def _looked_up(keys: np.ndarray, values: np.ndarray, wanted: np.ndarray, otherwise: np.ndarray | float) -> np.ndarray:
    if not len(keys):
        return np.broadcast_to(otherwise, wanted.shape).copy()
    at = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
    return np.where(keys[at] == wanted, values[at], otherwise)


def revised(cuts: Cuts, graph: Graph, flow: np.ndarray, toll: np.ndarray, y: np.ndarray) -> Cuts:
    """Keep the cuts that have a price, and add those that the current solution breaks."""
    found = _overlaps(graph, np.flatnonzero((flow > MIN_FLOW) & (y[graph.token] < 1 - MIN_FLOW)))
    edges, counts = found[:, :2], graph.counts[found[:, 2]].astype(float)
    keys, both = _keys(*graph.token[edges].T), flow[edges].sum(1)
    pairs, pair_of = np.unique(keys, return_inverse=True)
    # A pair's stake is what its words would lose if it could not have both; its demand, the flow that they ask of it.
    stakes = counts * (toll[edges].min(1) + 1e-3)
    stake = np.bincount(pair_of, stakes, len(pairs))
    demand = np.bincount(pair_of, stakes * np.minimum(both, 1), len(pairs)) / stake

    held = cuts.triangle_price > 0
    triples = np.concatenate([cuts.triangle_tokens[held], _violated_triangles(pairs, demand, stake, y)])
    triples, first = np.unique(triples, axis=0, return_index=True)
    prices = np.concatenate([cuts.triangle_price[held], [0.0]])[np.minimum(first, held.sum())]
    pair_key, triangle_pairs = np.unique(_keys(triples, np.roll(triples, 1, axis=1)), return_inverse=True)
    either = _looked_up(cuts.pair_key, cuts.either, pair_key, _looked_up(pairs, demand, pair_key, 1.0))

    old_keys = cuts.pair_key[cuts.overlap_pair]
    kept = (cuts.overlap_price > 0) & np.isin(old_keys, pair_key)
    is_new = ~np.isin(keys, cuts.pair_key)
    added = both > _looked_up(pair_key, either, keys, np.inf) - np.where(is_new, 0.15, 0.02)
    all_edges = np.concatenate([cuts.overlap_edges[kept], edges[added]])
    order = np.unique(_keys(*all_edges.T), return_index=True)[1]
    return Cuts(
        all_edges[order],
        np.searchsorted(pair_key, np.concatenate([old_keys[kept], keys[added]])[order]),
        np.concatenate([cuts.overlap_count[kept], counts[added]])[order],
        np.concatenate([cuts.overlap_price[kept], np.zeros(added.sum(), np.float32)])[order],
        pair_key,
        either,
        triples,
        triangle_pairs.reshape(-1, 3),
        prices,
    )
