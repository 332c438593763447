"""The whole integer program, for HiGHS to solve where it is small. Its answer comes without a certificate."""

from dataclasses import dataclass

import highspy
import numpy as np
from scipy import sparse

from bytelab.vocab.lattice import Lattice

MAX_EDGES = 4000
MAX_NODES = 200  # a limit that repeats, unlike one of time


@dataclass(frozen=True)
class Solution:
    value: float
    tokens: np.ndarray
    is_optimal: bool


def solve(lattice: Lattice, budget: int, integer: bool = True, seconds: float = np.inf) -> Solution | None:
    """The variables are the flows over edges, those over single bytes, and y."""
    graph, candidates = lattice.graph, lattice.candidates
    edges, size = len(graph.token), int(graph.first_byte[-1])
    edge_words, byte_words = (
        np.repeat(np.arange(len(graph.counts)), np.diff(f)) for f in (graph.first_edge, graph.first_byte)
    )
    # Conserving flow is the same as covering each byte exactly once.
    lengths = (graph.end - graph.start).astype(np.int64)
    covering = np.repeat(np.arange(edges), lengths)
    covered = np.arange(len(covering)) + np.repeat(
        graph.first_byte[edge_words] + graph.start - np.cumsum(lengths) + lengths, lengths
    )
    covers = sparse.coo_array((np.ones(len(covering)), (covered, covering)), (size, edges))
    spells = sparse.coo_array((np.ones(edges), (np.arange(edges), graph.token)), (edges, candidates))
    matrix = sparse.block_array(
        [
            [covers, sparse.eye_array(size), None],
            [sparse.eye_array(edges), None, -spells],
            [None, None, np.ones((1, candidates))],
        ],
        format="csc",
    )
    program = highspy.HighsLp()
    program.num_row_, program.num_col_ = matrix.shape
    program.col_cost_ = np.concatenate([graph.counts[edge_words], graph.counts[byte_words], np.zeros(candidates)])
    program.col_lower_, program.col_upper_ = np.zeros(matrix.shape[1]), np.ones(matrix.shape[1])
    program.row_lower_ = np.concatenate([np.ones(size), np.full(edges + 1, -np.inf)])
    program.row_upper_ = np.concatenate([np.ones(size), np.zeros(edges), [budget]])
    program.a_matrix_.start_, program.a_matrix_.index_, program.a_matrix_.value_ = (
        matrix.indptr,
        matrix.indices,
        matrix.data,
    )
    if integer:
        kinds = highspy.HighsVarType
        program.integrality_ = [kinds.kContinuous] * (edges + size) + [kinds.kInteger] * candidates
    solver = highspy.Highs()
    options = {
        "output_flag": False,
        "threads": 1,
        "mip_rel_gap": 0.0,
        "mip_max_nodes": MAX_NODES,
        "time_limit": float(seconds),
    }
    for name, value in options.items():
        solver.setOptionValue(name, value)
    solver.passModel(program)
    solver.run()
    solution = solver.getSolution()
    if not solution.value_valid:
        return None
    tokens = np.flatnonzero(np.array(solution.col_value)[edges + size :] > 0.5)
    return Solution(solver.getObjectiveValue(), tokens, solver.getModelStatus() == highspy.HighsModelStatus.kOptimal)
