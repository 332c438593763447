"""The paper's findings as tests, fixed before any run: on the first corpus, at the largest size, paired over words."""

from collections.abc import Mapping

import numpy as np

from bytelab.stats.claims import Claim, Estimate, within

F1_MARGIN = 0.01
RATE_MARGIN = 0.01
Draws = Mapping[tuple[str, str], Mapping[str, np.ndarray]]  # by builder and method, then by score


def _get(draws: Draws, builder: str, method: str, score: str) -> np.ndarray:
    return draws.get((builder, method), {}).get(score, np.array([np.nan]))


def paper_claims(draws: Draws) -> list[Claim]:
    def f1(builder: str, method: str) -> np.ndarray:
        return _get(draws, builder, method, "morphology_f1")

    rates = [_get(draws, "bpe", method, "bytes_per_token") for method in ("longest-prefix", "merges")]
    rivals = np.broadcast_arrays(f1("bpe", "merges"), f1("wordpiece", "longest-prefix"), f1("unigram", "likelihood"))
    return [
        within(
            "Greedy splitting compresses as well as BPE's merges (ratio of bytes per token, above 0.99)",
            "yes",
            Estimate.of_draws(rates[0] / rates[1]),
            low=1 - RATE_MARGIN,
        ),
        within(
            "Greedy splitting aligns with morphology as well as BPE's merges (difference in F1, above −0.01)",
            "yes",
            Estimate.of_draws(f1("bpe", "longest-prefix") - f1("bpe", "merges")),
            low=-F1_MARGIN,
        ),
        within(
            "Greedy splitting aligns with morphology as well as Unigram's likelihood (difference in F1, above −0.01)",
            "greedy does well",
            Estimate.of_draws(f1("unigram", "longest-prefix") - f1("unigram", "likelihood")),
            low=-F1_MARGIN,
        ),
        within(
            "SaGe aligns best with morphology (F1 over the best other builder's, each by its own method)",
            "yes",
            Estimate.of_draws(f1("sage", "longest-prefix") - np.max(rivals, 0)),
            low=0,
        ),
    ]
