"""The three open questions: does the optimum keep its lead, does it overfit, and does it train a better model?"""

import numpy as np
import pandas as pd

from bytelab.config.schema import Config, Optimal
from bytelab.intrinsic.resampling import ratio, weights
from bytelab.stats.claims import Claim, Estimate, within
from bytelab.stats.effects import BETTER, judge, paired_effects
from bytelab.studies.findings import Findings, Result, built, rounded, runs_table

PAPER_SCALE = "512 tokens proved optimal for one novel (Nichol 2026)"
OPEN = "open question"
_TEXTS = {
    "held-out text": ("held_out", "all"),
    "rare words": ("held_out", "rare"),
    "unseen words": ("held_out", "unseen"),
    "other domain": ("other_domain", "all"),
}


def _excess(results: list[Result], bounds: pd.DataFrame) -> pd.DataFrame:
    columns = ["builder", "size", "tokens", "own_tokens", "whole_word_share", "surprisal_variance"]
    table = pd.DataFrame([labels | record for labels, record in built(results, "compression")], columns=columns)
    table = table.merge(bounds[["size", "lower_bound"]], on="size")
    return table.assign(
        excess=table.tokens / table.lower_bound - 1, own_excess=table.own_tokens / table.lower_bound - 1
    )


def _generalization(results: list[Result]) -> pd.DataFrame:
    """Each builder's tokens relative to BPE's, both split by least-tokens, paired over groups of documents."""
    records = {(labels["size"], labels["builder"]): record for labels, record in built(results, "compression")}
    rows = []
    for (size, builder), record in records.items():
        if builder == "bpe" or not (bpe := records.get((size, "bpe"))):
            continue
        found = {"training text": Estimate.exact(record["tokens"] / bpe["tokens"] - 1)}
        for text, (key, words) in _TEXTS.items():
            if key in record:
                ours, theirs = np.array(record[key][words]), np.array(bpe[key][words])
                w = weights(len(ours))
                found[text] = Estimate.of_draws(ratio(w @ ours, w @ theirs) - 1)
        rows += [{"builder": builder, "size": size, "text": text, **vars(value)} for text, value in found.items()]
    return pd.DataFrame(rows, columns=["builder", "size", "text", "estimate", "low", "high"])


def _claims(excess: pd.DataFrame, generalization: pd.DataFrame, size: int) -> list[Claim]:
    largest = excess[excess["size"] == size].set_index("builder")
    if "optimal" not in largest.index:
        return []
    best = largest.loc["optimal"]
    worst_gap = excess[excess.builder == "optimal"].excess.max()
    near = within(
        "The vocabularies found are within 1% of their bounds (worst size)",
        "about 1% (ConvexTok)",
        Estimate.exact(worst_gap),
        high=0.01,
    )
    claims = [near]
    for builder, name in (("bpe", "BPE"), ("greedtok", "GreedTok")):
        if builder in largest.index:
            lead = Estimate.exact(largest.tokens[builder] / best.tokens - 1)
            claims.append(
                within(f"At the largest size the optimum still leads {name} (its extra tokens)", OPEN, lead, low=0)
            )
    rows = generalization[(generalization.builder == "optimal") & (generalization["size"] == size)]
    for row in rows[rows.text != "training text"].itertuples():
        claim = f"Its lead over BPE holds on {row.text} (change in tokens)"
        claims.append(within(claim, OPEN, Estimate(row.estimate, row.low, row.high), high=0))
    if "bpe" in largest.index:
        more = Estimate.exact(best.whole_word_share - largest.whole_word_share["bpe"])
        claims.append(within("It holds more whole words than BPE (difference in share)", OPEN, more, low=0))
    return claims


def analyse(results: list[Result], config: Config) -> Findings:
    settings: Optimal | None = config.studies.optimal
    assert settings
    columns = ["size", "tokens", "lower_bound", "gap", "proved_optimal", "max_token_bytes"]
    bounds = pd.DataFrame([record for _, record in built(results, "bound")], columns=columns)
    excess, generalization = _excess(results, bounds), _generalization(results)
    sizes = {labels["corpus"]: record["splits"]["train"]["bytes"] for labels, record in built(results, "corpus")}
    text = rounded(min(sizes.get(settings.corpus, np.nan), settings.sample_bytes))
    findings = Findings(
        f"{settings.corpus}, {text}B, {min(settings.sizes):,} to {max(settings.sizes):,} tokens", PAPER_SCALE
    )
    findings.claims = _claims(excess, generalization, max(settings.sizes))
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
        findings.notes.append("Another domain is not measured. Name a second corpus in `studies.optimal.other_domain`.")
    runs = runs_table(results)
    if len(models := runs[runs.role == "model"]):
        losses = models.pivot(index="seed", columns="builder", values="bpb")[models.builder.unique()]
        effects = paired_effects(losses, "bpe", config.margin)
        claim = "The optimal vocabulary trains a better model than BPE at equal FLOPs"
        findings.claims.append(judge(claim, OPEN, effects.loc["optimal"], BETTER, config.margin))
        findings.tables["models"] = effects.assign(bpb=losses.mean()).rename_axis("builder").reset_index()
    return findings
