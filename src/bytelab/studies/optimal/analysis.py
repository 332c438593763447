"""The three open questions: does the optimum keep its lead, does it overfit, and does it train a better model?"""

from typing import Any, cast

import numpy as np
import pandas as pd

from bytelab.config.records import CompressionRecord, VocabularyRecord
from bytelab.config.schema import Config
from bytelab.intrinsic.resampling import ratio, weights, widened
from bytelab.stats.claims import Estimate
from bytelab.stats.rounding import rounded
from bytelab.studies.findings import Findings, Result, built, runs_table, training_bytes
from bytelab.studies.held_out import HeldOut, compare
from bytelab.studies.labels import Role
from bytelab.studies.optimal.claims import compression_claims, model_claim
from bytelab.studies.optimal.settings import Settings

PAPER_SCALE = "512 tokens proved optimal for one novel (Nichol 2026)"
_TEXTS = {
    "held-out text": ("held_out", "all"),
    "rare words": ("held_out", "rare"),
    "unseen words": ("held_out", "unseen"),
    "other domain": ("other_domain", "all"),
}


def _excess(results: list[Result], bounds: pd.DataFrame) -> pd.DataFrame:
    columns = ["builder", "size", "learned_from", "tokens", "own_tokens", "whole_word_share", "surprisal_variance"]
    table = pd.DataFrame(
        [labels.columns() | dict(record) for labels, record in built(results, Role.COMPRESSION, CompressionRecord)],
        columns=columns,
    )
    table = table.merge(bounds[["size", "lower_bound"]], on="size")
    return table.assign(
        excess=table.tokens / table.lower_bound - 1, own_excess=table.own_tokens / table.lower_bound - 1
    )


def _generalization(results: list[Result]) -> pd.DataFrame:
    """Each builder's tokens relative to BPE's, both split by least-tokens, paired over groups of source documents."""
    records = {
        (labels.size, labels.builder): cast(Any, record)
        for labels, record in built(results, Role.COMPRESSION, CompressionRecord)
    }
    rows = []
    for (size, builder), record in records.items():
        if builder == "bpe" or not (bpe := records.get((size, "bpe"))):
            continue
        found = {"training text": Estimate.exact(record["tokens"] / bpe["tokens"] - 1)}
        for text, (key, words) in _TEXTS.items():
            if key in record:
                ours, theirs = np.array(record[key][words]), np.array(bpe[key][words])
                w = weights(len(ours))
                found[text] = Estimate.of_draws(widened(ratio(w @ ours, w @ theirs) - 1, len(ours)))
        rows += [{"builder": builder, "size": size, "text": text, **vars(value)} for text, value in found.items()]
    return pd.DataFrame(rows, columns=["builder", "size", "text", "estimate", "low", "high"])


def analyse(results: list[Result], config: Config) -> Findings:
    settings: Settings = config.studies.optimal
    columns = ["size", "tokens", "lower_bound", "gap", "proved_optimal", "max_token_bytes"]
    bounds = pd.DataFrame([record for _, record in built(results, Role.BOUND, VocabularyRecord)], columns=columns)
    excess, generalization = _excess(results, bounds), _generalization(results)
    text = rounded(min(training_bytes(results, settings.corpus), settings.sample_bytes))
    held_out = HeldOut.of(results, settings.corpus)
    other = HeldOut.of(results, settings.other_domain) if settings.other_domain else None
    tokens = f"{min(settings.sizes):,} to {max(settings.sizes):,} tokens"
    findings = Findings(f"{settings.corpus}, {text}B, {tokens}, {held_out}", PAPER_SCALE)
    findings.claims = compression_claims(excess, generalization, settings.sizes, held_out, other)
    findings.tables = {
        "bounds": bounds.dropna(axis="columns", how="all"),
        "excess": excess,
        "generalization": generalization,
        "tokens": excess[["builder", "size", "whole_word_share", "surprisal_variance"]],
    }
    findings.shown["bounds"] = "The best vocabulary found, and the checked bound for every vocabulary of that size."
    if "max_token_bytes" in findings.tables["bounds"]:
        findings.notes.append(
            "The text has so many substrings that the bounds hold only for tokens up to max_token_bytes."
        )
    if not settings.other_domain:
        findings.details.append(
            "Another domain is not measured. Name a second corpus in `studies.optimal.evaluate.corpora`."
        )
    findings.for_a_paper(
        excess.assign(estimate=100 * excess.excess, vocabulary_size=excess["size"]).sort_values("size", kind="stable"),
        "vocabulary_size",
        "builder",
        "The percentage by which each builder's tokens on the training text exceed the bound that no vocabulary of "
        "that size can pass. All are split into the fewest tokens.",
    )
    runs, scored = runs_table(results), HeldOut.of(results, settings.corpus, config.training.eval_bytes)
    if len(models := runs[runs.role == Role.MODEL]):
        effects = compare(models.assign(arm=models.builder), "bpe", "bpb", scored, config.margin)
        findings.tables["models"] = effects.rename_axis("builder").reset_index()
    findings.claims.append(model_claim(results, scored, config.margin).keyed("better-model"))
    return findings
