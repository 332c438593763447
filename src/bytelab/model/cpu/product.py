"""A matrix product for AMD's CPUs with AVX-512, where torch's leaves those instructions unused and runs at half speed.

A tile of the output, eight rows by one or two sets of lanes, stays in registers while a stretch of the inner
dimension goes by (Goto and van de Geijn 2008). A wide product, such as a vocabulary's logits, is taken in panels
of columns, each of which is copied so that it stays in the cache.
"""

from functools import cache
from itertools import pairwise
from typing import Any

from numba.core import cgutils, types
from numpy import ndarray

from bytelab.model.cpu.lanes import LANES, VECTOR, in_place, intrinsic, spread

TILE_ROWS = 8
_STRETCH = 128  # of the inner dimension, so that a tile's inputs stay in the nearest cache
_PANEL = 352  # columns; the rows of a power of two would compete for the same lines of the cache


@cache
def panels(width: int) -> list[slice]:
    """The last is at least LANES wide."""
    return [slice(*ends) for ends in pairwise([0, *range(_PANEL, width - LANES + 1, _PANEL), width])]


@intrinsic
def _tile(_: Any, a: Any, b: Any, out: Any, row: Any, columns: Any, first: Any, stop: Any) -> Any:
    """Eight rows of a[:, first:stop] @ b[first:stop], in the lanes at `columns`. Unless first is 0 it adds to out."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        arrays = [
            context.make_array(kind)(context, builder, each) for kind, each in zip((a, b, out), values, strict=False)
        ]
        starts = cgutils.unpack_tuple(builder, values[4])
        rows = [builder.add(values[3], values[3].type(number)) for number in range(TILE_ROWS)]

        def address(matrix: int, *at: Any) -> Any:
            return cgutils.get_item_pointer(context, builder, signature.args[matrix], arrays[matrix], at)

        def lanes_at(matrix: int, *at: Any) -> Any:
            return builder.bitcast(address(matrix, *at), VECTOR.as_pointer())

        sums = {(i, j): cgutils.alloca_once_value(builder, VECTOR(None)) for i in rows for j in starts}
        with builder.if_then(builder.icmp_signed(">", values[5], values[5].type(0))):
            for at, total in sums.items():
                builder.store(builder.load(lanes_at(2, *at), align=4), total)
        with cgutils.for_range(builder, values[6], start=values[5]) as inner:
            across = {j: builder.load(lanes_at(1, inner.index, j), align=4) for j in starts}
            for i in rows:
                factor = spread(context, builder, builder.load(address(0, i, inner.index)), types.float32)
                for j in starts:
                    term = builder.fmul(factor, across[j], flags=["contract"])
                    builder.store(builder.fadd(builder.load(sums[i, j]), term, flags=["contract"]), sums[i, j])
        for at, total in sums.items():
            builder.store(builder.load(total), lanes_at(2, *at), align=4)

    return types.void(a, b, out, types.intp, columns, types.intp, types.intp), generate


@in_place
def _rows(a: ndarray, b: ndarray, out: ndarray, low: int, high: int) -> None:
    """The last set of lanes may overlap the one before it. The two share a tile, so nothing is added twice."""
    inner, width = b.shape
    sets = -(-width // LANES)
    for first in range(0, inner, _STRETCH):
        stop = min(first + _STRETCH, inner)
        for row in range(low, high, TILE_ROWS):
            if sets % 2:
                _tile(a, b, out, row, (0,), first, stop)
            for column in range(sets % 2 * LANES, width, 2 * LANES):
                _tile(a, b, out, row, (column, min(column + LANES, width - LANES)), first, stop)


@in_place
def multiply(a: ndarray, b: ndarray, out: ndarray) -> None:
    """out = a @ b, for stacks of matrices. Rows of b and out are contiguous, and out is at least 8 by LANES."""
    rows = a.shape[1]
    for matrix in range(len(a)):
        _rows(a[matrix], b[matrix], out[matrix], 0, rows - rows % TILE_ROWS)
        if rows % TILE_ROWS:
            _rows(a[matrix], b[matrix], out[matrix], rows - TILE_ROWS, rows)
