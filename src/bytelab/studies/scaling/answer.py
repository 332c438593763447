"""The scaling study's findings in words."""

import pandas as pd

from bytelab.studies.findings import Findings
from bytelab.studies.wording import budget_label, by_verdict, quoted, tally


def _of_subwords(table: pd.DataFrame) -> list[str]:
    """No claim names this difference, and it is often the largest."""
    if table.empty or not (last := table.iloc[-1]).low * last.high > 0:
        return []
    outcome, sign = ("beats", -1) if last.estimate < 0 else ("loses to", 1)
    budget, by = budget_label(last.flops), quoted(last, "bits per byte", sign)
    return [f"At {budget} FLOPs, the best subword model {outcome} the best plain byte model, by {by}."]


def answer(findings: Findings) -> list[str]:
    claims, against_plain = findings.claims, findings.tables.get("plain_bytes", pd.DataFrame())
    is_compressing = against_plain.empty or against_plain.compression.iloc[-1] > 1
    gain = "a model that groups bytes into patches" if is_compressing else "a patch model with one byte in each patch"
    constant = by_verdict(
        findings.claim("beta-is-half"),
        "The best amount of text for each parameter is constant if it is counted in bytes: β is {}.",
        "The best number of bytes for each parameter changes with the compression rate: β is {}, and not 0.5.",
    )
    steadier = by_verdict(
        findings.claim("beta-is-nearer-half"),
        "The best amount of text for each parameter is steadier when counted in bytes than in tokens: β is {}.",
        "The best amount of text for each parameter is steadier when counted in tokens than in bytes: β is {}.",
    )
    return [
        *_of_subwords(findings.tables.get("subwords", pd.DataFrame())),
        *by_verdict(
            findings.claim("below-bpe"),
            "The best piece of text is shorter than a BPE token: their ratio is {}.",
            "The best piece of text is longer than a BPE token: their ratio is {}.",
        ),
        *by_verdict(
            findings.claim("beats-plain"),
            f"At equal compute, {gain} beats a plain byte model; the difference is {{}}.",
            "At equal compute, a model that groups bytes into patches loses to a plain byte model, by {}.",
            "bits per byte",
            inconclusive="Whether grouping bytes into patches beats plain bytes is left open: the difference is {}.",
        ),
        *(constant or steadier),
        *by_verdict(
            findings.claim("alpha-is-half"),
            "More compute is best spent about equally on text and on size: α is {}.",
            "More compute is not best spent equally on text and on size: α is {}, and not 0.5.",
        ),
        *by_verdict(
            findings.claim("compression-by-parity"),
            "A language that takes more bytes is best read in longer pieces: the slope in logarithms is {}.",
            "A language that takes more bytes is best read in shorter pieces: the slope in logarithms is {}.",
        ),
        *tally(claims),
    ]
