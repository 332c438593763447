"""The scaling study's findings in words."""

from bytelab.studies.findings import Findings
from bytelab.studies.wording import by_verdict, claim_starting, tally


def answer(findings: Findings) -> list[str]:
    claims = findings.claims
    return [
        *by_verdict(
            claim_starting(claims, "That minimum lies below"),
            "The best piece of text is shorter than a BPE token: their ratio is {}.",
            "The best piece of text is longer than a BPE token: their ratio is {}.",
        ),
        *by_verdict(
            claim_starting(claims, "The best latent model"),
            "At equal compute, a model that groups bytes into patches beats a plain byte model; the difference is {}.",
            "At equal compute, a model that groups bytes into patches loses to a plain byte model, by {}.",
            "bits per byte",
            inconclusive="Whether grouping bytes into patches beats plain bytes is left open: the difference is {}.",
        ),
        *by_verdict(
            claim_starting(claims, "Bytes per parameter are constant"),
            "The best amount of text for each parameter is constant if it is counted in bytes: β is {}.",
            "The best number of bytes for each parameter changes with the compression rate: β is {}, and not 0.5.",
        ),
        *by_verdict(
            claim_starting(claims, "Bytes and parameters grow"),
            "More compute is best spent about equally on text and on size: α is {}.",
            "More compute is not best spent equally on text and on size: α is {}, and not 0.5.",
        ),
        *tally(claims),
    ]
