"""Sentences about a study, written from its numbers."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, cast

import pandas as pd

from bytelab.config.records import CorpusRecord, RunRecord
from bytelab.config.schema import Config
from bytelab.stats.claims import CONTRADICTED, INCONCLUSIVE, PAPER, SUPPORTED, Claim, Estimate
from bytelab.stats.effects import MIN_SEEDS
from bytelab.stats.rounding import counted, rounded, with_interval
from bytelab.studies.findings import Result, built, span
from bytelab.studies.held_out import HeldOut
from bytelab.studies.labels import COMPARED, Role

_COMPARED = (Role.ARM, Role.GRID, Role.MODEL, Role.OTHER_RECIPE)
_OPTIMIZERS = {"adamw": "AdamW", "muon": "Muon"}
_FIRST_WEIGHTS = {"plain": "plain first weights", "shared": "one shared vector in every row of the first embeddings"}


def _first_weights(spec: dict[str, Any]) -> str:
    first = (
        "a trained model's weights to start from" if "init" in spec else _FIRST_WEIGHTS[spec["model"]["first_weights"]]
    )
    return f"{first} with a tied head" if spec["model"].get("tied") else first


def listed(items: Iterable[object]) -> str:
    *others, last = list(map(str, dict.fromkeys(items))) or [""]
    return f"{', '.join(others)} and {last}" if others else last


def quoted(found: Any, unit: str = "", factor: float = 1) -> str:
    """Anything with an `estimate`, a `low` and a `high`. A negative factor turns a loss's fall into a gain."""
    low, high = (factor * end for end in (found.low, found.high)[:: 1 if factor > 0 else -1])
    return with_interval(Estimate(factor * found.estimate, low, high), unit, "95% interval").replace(" %", "%")


def budget_label(flops: float) -> str:
    return f"{flops:.3g}".replace("+", "")


def at_equal(row: pd.Series) -> str:
    """Such as "at equal FLOPs", for a row that says what its arms share."""
    return f"at equal {row.equal.replace('flops', 'FLOPs')}" if "equal" in row else ""


def obstacle(effect: Any) -> str:
    """Why a row of effects gets no verdict, other than that its interval over seeds holds zero."""
    if math.isnan(effect.low) and not math.isnan(effect.estimate):
        return effect.shortfall or f"an interval needs {MIN_SEEDS} paired seeds"
    if effect.shortfall or not effect.low * effect.high > 0:
        return effect.shortfall
    if effect.text_low * effect.text_high <= 0:
        ends = f"{effect.text_low:.2g} to {effect.text_high:.2g}"
        return f"over source documents the interval is {ends}, so it takes more test text"
    return "" if effect.significant else f"after Holm's correction for the number of tests, p is {effect.p_holm:.2g}"


def is_shown(effect: Any) -> bool:
    """For a row of effects: its design can decide, and it holds over seeds, after Holm's correction, and over text."""
    return bool(effect.significant and not obstacle(effect))


def effect_sentence(arm: str, baseline: str, effect: Any, what: str = "loss", unit: str = "bits per byte") -> str:
    if is_shown(effect):
        way, factor = ("lower", -1) if effect.estimate < 0 else ("higher", 1)
        return f"{arm} has a {way} {what} than {baseline}, by {quoted(effect, unit, factor)}."
    if reason := obstacle(effect):
        return f"{arm} differs in {what} from {baseline} by {quoted(effect, unit)}, but this is no verdict: {reason}."
    return f"{arm} is not shown to differ from {baseline}: the difference in {what} is {quoted(effect, unit)}."


def by_verdict(
    claim: Claim, supported: str, contradicted: str, unit: str = "", factor: float = 1, inconclusive: str = ""
) -> list[str]:
    """The sentence for its verdict, if it has one, with the estimate in place of {}."""
    sentence = {SUPPORTED: supported, CONTRADICTED: contradicted, INCONCLUSIVE: inconclusive}.get(claim.verdict)
    return [sentence.format(quoted(claim, unit, factor))] if sentence else []


def tally(claims: Sequence[Claim]) -> list[str]:
    verdicts = [claim.verdict for claim in claims if claim.kind == PAPER and math.isfinite(claim.estimate)]
    if set(verdicts) == {INCONCLUSIVE}:
        return [f"These runs decide none of the paper's claims; {counted(len(verdicts), 'claim')} had an estimate."]
    parts = [
        f"{count} {'is' if count == 1 else 'are'} {verdict}"
        for verdict in (SUPPORTED, CONTRADICTED, INCONCLUSIVE)
        if (count := verdicts.count(verdict))
    ]
    return [f"Of the paper's claims that were measured here, {listed(parts)}."] if parts else []


def _range(values: Iterable[float]) -> str:
    found = list(values)
    return " to ".join(dict.fromkeys(f"{value:,g}" for value in (min(found), max(found))))


def _models(results: list[Result], config: Config) -> list[str]:
    done = [(r.labels, cast(RunRecord, r.record)) for r in results if r.record and r.labels.role in _COMPARED]
    if not done:
        return []
    runs, specs = [run for _, run in done], [run["spec"] for _, run in done]
    names = (run["optimizer"] for run in runs)
    rates = _range(float(f"{spec['optimizer']['learning_rate']:.2g}") for spec in specs)
    by_position = any(spec["row_tokens"] for spec in specs)
    corpus, seeds = str(done[0][0].corpus), {spec["seed"] for spec in specs}
    return [
        f"We trained {counted(len(runs), 'model')} of {span(pd.Series([run['parameters'] for run in runs]))} "
        f"parameters, not counting embeddings and output layers, with a depth of "
        f"{_range(spec['model']['layers'] for spec in specs)} and a width of "
        f"{_range(spec['model']['width'] for spec in specs)}, under {counted(len(seeds), 'seed')}.",
        f"They had {_range(spec['model']['heads'] for spec in specs)} attention heads a layer, and "
        f"{', or '.join(dict.fromkeys(map(_first_weights, specs)))}.",
        f"Each took {_range(run['steps'] for run in runs)} steps of {listed(_OPTIMIZERS.get(n, n) for n in names)} "
        f"at a peak learning rate of {rates}, on batches of {_range(spec['batch_rows'] for spec in specs)} rows "
        f"with a context of {_range(spec['context_bytes'] for spec in specs)} bytes{' or tokens' * by_position}.",
        f"Losses are in bits per byte of held-out text; models of {corpus} were "
        f"{HeldOut.of(results, corpus, config.training.eval_bytes)}.",
    ]


def setup(results: list[Result], config: Config) -> str:
    """A paragraph for a paper's appendix. It is written from the records, since the config may have moved on."""
    texts = [
        f"{labels.corpus} ({labels.language}; {rounded(record['splits']['train']['bytes'])}B for training)"
        for labels, record in built(results, Role.CORPUS, CorpusRecord)
        if record["splits"]["train"]["bytes"]  # another's test text, cleared of our training text, has none
    ]
    sentences = [f"The text is {listed(texts)}."] if texts else []
    vocabularies = [(r.labels, cast(Any, r.record)) for r in results if r.record and r.labels.builder]
    if learned := [(own.builder, own.size or record.get("size")) for own, record in vocabularies if not own.published]:
        sizes, builders = _range(size or 0 for _, size in learned), listed(builder for builder, _ in learned)
        sentences.append(f"Vocabularies of {sizes} tokens were learned from training text, by {builders}.")
    return " ".join([*sentences, *_models(results, config)])


def tuned_rates(results: list[Result]) -> str:
    """Those that no config states, since the runs chose them."""
    rates = {
        result.labels.tuned_by: cast(RunRecord, result.record)["spec"]["optimizer"]["learning_rate"]
        for result in results
        if result.record and result.labels.role in COMPARED and result.labels.rate_source in ("tuned", "checked")
    }
    return f"Tuning chose the learning rates {listed(f'{v:g} for {k}' for k, v in rates.items())}." if rates else ""
