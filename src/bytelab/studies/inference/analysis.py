"""The suite's scores, the paper's table, and whether the scores predict a model's loss."""

import pandas as pd

from bytelab.config.records import ScoreRecord
from bytelab.config.schema import Config
from bytelab.stats.effects import slope_over_groups
from bytelab.stats.rounding import rounded
from bytelab.studies.findings import Findings, Result, built, runs_table, training_bytes
from bytelab.studies.held_out import HeldOut
from bytelab.studies.inference.claims import paper_claims, renyi_claim
from bytelab.studies.inference.settings import Settings
from bytelab.studies.labels import Role
from bytelab.studies.tables import vocabulary_notes

PAPER_SCALE = "English, MiniPile, seven morphological resources"
HEADLINE = (
    "morphology_f1",
    "morphology_coverage",
    "morphology_f1_all_words",
    "cognition_score",
    "cognition_score_without_length",
    "renyi_efficiency",
    "tokens_per_word",
    "bytes_per_token",
    "decoding_difference",
)
_KEYS = ["corpus", "builder", "size", "method"]
_HOW_TO_GET = {
    "morphology": "Set `studies.inference.morphology` to a SIGMORPHON 2022 file or Uzan et al.'s combined one",
    "lexical_decision": "Set `studies.inference.lexical_decision` to a table like Uzan et al.'s `cog/en.csv`",
}


def _scores(results: list[Result]) -> pd.DataFrame:
    rows = [
        {
            **labels.columns(),
            "size": record["size"],
            "method": labels.method or record["method"],
            "score": name,
            **value,
        }
        for labels, record in built(results, Role.SCORE, ScoreRecord)
        for name, value in record["scores"].items()
    ]
    columns = [*_KEYS, "language", "own", "published", "learned_from", "score", "estimate", "low", "high"]
    table = pd.DataFrame(rows, columns=columns).astype({"estimate": float, "low": float, "high": float})
    table["score"] = table.score.astype(str)
    return table.drop_duplicates([*_KEYS, "score"])


def _wide(scores: pd.DataFrame) -> pd.DataFrame:
    keys = scores[[*_KEYS, "own", "learned_from"]].drop_duplicates()
    wide = scores.pivot(index=_KEYS, columns="score", values="estimate")
    return keys.join(wide[[name for name in HEADLINE if name in wide]], on=_KEYS)


def _prediction(results: list[Result], scores: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each tokenizer's mean loss beside its scores, and a line through those for each score."""
    runs = runs_table(results).query("role == 'model'")
    if not (runs.status == "done").any():
        return pd.DataFrame(), pd.DataFrame()
    losses = runs.groupby(_KEYS, as_index=False, sort=False).agg(bpb=("bpb", "mean"), seeds=("bpb", "count"))
    points = losses.merge(scores[scores.score.isin(HEADLINE)][[*_KEYS, "score", "estimate"]], on=_KEYS)
    lines = []
    for name, rows in points.groupby("score", sort=False):
        found, r_squared = slope_over_groups(rows.estimate / rows.estimate.std(), rows.bpb, rows.builder)
        counts = {"tokenizers": len(rows), "vocabularies": rows.builder.nunique()}
        lines.append({"score": name, **vars(found), "r_squared": r_squared, **counts})
    return points, pd.DataFrame(lines)


def analyse(results: list[Result], config: Config) -> Findings:
    settings: Settings = config.studies.inference
    home, size, scores = settings.corpora[0], max(settings.sizes), _scores(results)
    text = rounded(min(training_bytes(results, home), settings.sample_bytes))
    held_out = HeldOut.of(results, home)
    findings = Findings(f"{home}, {size:,} tokens learned from {text}B, {held_out}", PAPER_SCALE)
    findings.notes += vocabulary_notes(results)
    records = {
        (record["size"], str(labels.builder), str(labels.method)): record
        for labels, record in built(results, Role.SCORE, ScoreRecord)
        if labels.corpus == home and not labels.published
    }
    points, lines = _prediction(results, scores)
    modelled = HeldOut.of(results, (settings.models and settings.models.corpus) or home, config.training.eval_bytes)
    findings.claims = [
        *paper_claims(records, settings.sizes, held_out),
        renyi_claim(lines, runs_table(results).query("role == 'model'"), modelled).keyed("renyi"),
    ]
    languages = dict.fromkeys(map(config.language_of, settings.corpora))
    for key, how in _HOW_TO_GET.items():
        what = "Morphology" if key == "morphology" else "Cognition"
        measured = set(scores[scores.score.str.startswith(what.lower())].language)
        if lacking := [language for language in languages if language not in measured]:
            findings.details.append(
                f"{what} is not measured for {', '.join(lacking)}. {how}; docs/inference.md has the links."
            )
    main = scores[(scores.corpus == home) & ((scores["size"] == size) | scores.published.eq(True))]
    headline = scores.score.isin(set(HEADLINE) - {"morphology_coverage", "tokens_per_word"})
    findings.tables = {
        "scores": scores,
        "benchmark": _wide(main).drop(columns="corpus"),
        "ties": _wide(main[main.method.str.startswith("least-tokens")]).drop(columns=["corpus", "own"]),
        "methods": main[headline[main.index]],
        "sizes": scores[
            headline & scores.own.eq(True) & scores.published.eq(False) & (scores.score != "decoding_difference")
        ],
        "prediction": points,
        "regression": lines,
    }
    findings.shown = {
        "ties": "least-tokens under its two rules for a tie. Ours keeps the longer first token, as in walk·ing, and "
        "the paper's code (least-tokens-right) the longer last one, as in wal·king. The number of tokens is the same.",
        "benchmark": f"The paper's table, for {home}. Intervals, other sizes and other corpora are in scores.csv.",
        "regression": "Loss regressed on each score over the tokenizers: the slope in bits per byte per standard "
        "deviation, with its 95% interval. Tokenizers that share a vocabulary are not independent, so the interval "
        "is over vocabularies.",
    }
    caption = f"Bytes per token of {home}'s test text under each method, with 95% intervals over documents."
    findings.for_a_paper(main[main.score == "bytes_per_token"], "method", "builder", caption)
    return findings
