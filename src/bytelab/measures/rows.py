"""Rows that each hold a stretch of one document, for scoring documents apart."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bytelab.train.data import Arrays, Source


class Rows(NamedTuple):
    """Indices of symbols. A row reads from `starts` to `stops`, and is scored from `firsts` on."""

    starts: np.ndarray
    firsts: np.ndarray
    stops: np.ndarray


def _numbered(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For so many rows of each document: each row's document, and its number within that."""
    documents = np.repeat(np.arange(len(counts)), counts)
    return documents, np.arange(len(documents)) - (np.cumsum(counts) - counts)[documents]


def _row_counts(sizes: np.ndarray, positions: int, stride: int) -> np.ndarray:
    return np.where(sizes > 0, 1 + np.maximum(0, -((positions - sizes) // stride)), 0)


def sliding(offsets: np.ndarray, positions: int, stride: int | None = None) -> Rows:
    """Whole documents, from their starts. Past the first row, all but the last `stride` of each is context."""
    stride = stride or max(1, positions // 2)
    document, number = _numbered(_row_counts(np.diff(offsets), positions, stride))
    starts = offsets[document] + stride * number
    firsts = starts + (number > 0) * (positions - stride)
    return Rows(starts, firsts, np.minimum(starts + positions, offsets[document + 1]))


def rolling(offsets: np.ndarray, positions: int) -> Rows:
    """As lm-evaluation-harness scores a long text: without overlap, but that the last row is filled with context."""
    _, firsts, stops = sliding(offsets, positions, positions)
    return Rows(np.maximum(stops - positions, offsets[np.searchsorted(offsets, firsts, "right") - 1]), firsts, stops)


def endings(offsets: np.ndarray, firsts: np.ndarray, positions: int) -> Rows:
    """Each document from its symbol in `firsts` on, with as much context as fits."""
    stride = max(1, positions // 2)
    counts = _row_counts(offsets[1:] - firsts, positions, stride)
    document, number = _numbered(counts)
    stops = offsets[document + 1] - stride * number
    is_earliest = number == counts[document] - 1
    scored_from = np.where(is_earliest, firsts[document], stops - stride)
    return Rows(np.maximum(stops - positions, offsets[document]), scored_from, stops)


def batches(source: Source, rows: Rows, size: int) -> Iterator[tuple[Arrays, np.ndarray]]:
    """As `data.windows` gives them. Rows of like length go together, so that there is little padding."""
    order = np.argsort(rows.stops - rows.starts, kind="stable")
    for first in range(0, len(order), size):
        starts, firsts, stops = (each[order[first : first + size], None] for each in rows)
        places = starts + np.arange((stops - starts).max())
        index = np.minimum(places, stops - 1)
        opens = index == source.offsets[np.searchsorted(source.offsets, starts, "right") - 1]
        yield source.gather(index, opens), np.where((firsts <= places) & (places < stops), index, -1)
