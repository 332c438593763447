"""Writes the relaxation's prices down as a certificate, and says what a checked one proves."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bytelab.segment.vocabulary import BYTES
from bytelab.vocab.checker import check
from bytelab.vocab.relaxation import SCALE, Relaxation

FORMAT = 1


def certificate_of(relaxation: Relaxation, pretokenizer: str) -> dict[str, Any]:
    lattice, best = relaxation.lattice, relaxation.best
    words, graph, prices, bounds = lattice.words, lattice.graph, best.bytes.tolist(), lattice.graph.first_byte.tolist()
    one, two = best.overlap_edges.T
    in_word = np.searchsorted(graph.first_edge, one, "right") - 1
    overlaps = np.stack([in_word, graph.start[one], graph.end[one], graph.start[two], graph.end[two], best.overlaps], 1)
    return {
        "format": FORMAT,
        "size": len(BYTES) + relaxation.budget,
        "lower_bound": relaxation.bound,
        "max_token_bytes": relaxation.lattice.max_token_bytes,
        "pretokenizer": pretokenizer,
        "scale": SCALE,
        "overlaps": overlaps[best.overlaps > 0].tolist(),
        "triangles": [
            [*(token.decode("latin-1") for token in lattice.spell(tokens)), price]
            for tokens, price in zip(best.triangle_tokens, best.triangles.tolist(), strict=True)
            if price
        ],
        "words": [
            [word.decode("latin-1"), count, prices[bounds[index] : bounds[index + 1]]]
            for index, (word, count) in enumerate(zip(words.words, words.counts.tolist(), strict=True))
        ],
    }


@dataclass(frozen=True)
class Standing:
    tokens: int
    lower_bound: int

    @property
    def gap(self) -> float:
        return self.tokens / self.lower_bound - 1

    def __str__(self) -> str:
        return f"{self.tokens:,} tokens, bound {self.lower_bound:,}, gap {self.gap:.4%}"


def checked_facts(tokens: int, certificate: dict[str, Any]) -> dict[str, Any]:
    """Nothing is reported as proved on the solver's word: the bound is the checker's."""
    standing, longest = Standing(tokens, check(certificate)), certificate["max_token_bytes"]
    return {
        "tokens": tokens,
        "lower_bound": standing.lower_bound,
        "gap": standing.gap,
        "proved_optimal": tokens == standing.lower_bound and longest is None,
        "max_token_bytes": longest,
        "pretokenizer": certificate["pretokenizer"],
    }
