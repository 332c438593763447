"""The command that scores vocabularies."""

from pathlib import Path
from typing import Annotated, Any

import typer

from bytelab.cli.inputs import VOCAB_HELP, Column, Files, Format, Method, Pretokenizer, Texts
from bytelab.cli.output import AsJson, Encoding, interval, note, print_json

PASSAGE_BYTES = 4096
_COLUMNS = {
    "bytes_per_token": "bytes per token",
    "premium": "premium",
    "split_character_share": "split a character",
    "vocabulary_used": "vocabulary used",
    "digits_per_token": "digits per token",
}


def _of_one_text(files: Files, encoder: Any) -> dict[str, Any]:
    """A text of too few documents for an interval is resampled in passages, which makes no difference to its tokens."""
    from itertools import islice

    from bytelab.intrinsic.information import information_draws
    from bytelab.intrinsic.resampling import MIN_UNITS
    from bytelab.segment.batching import at_a_space, batches
    from bytelab.segment.encoder import batches_for

    documents: Any = files
    if sum(1 for _ in islice(files, MIN_UNITS)) < MIN_UNITS:
        vocabulary = encoder.vocabulary
        cut = (
            batches_for(files, vocabulary, PASSAGE_BYTES)
            if vocabulary.pretokenizer
            else batches(files, PASSAGE_BYTES, at_a_space)
        )
        documents = ([passage] for text, _ in cut for passage in text)
    return information_draws(documents, encoder)


def _print_table(results: list[dict[str, Any]]) -> None:
    columns = {name: title for name, title in _COLUMNS.items() if name != "premium" or "gini" in results[0]}
    rows = [["vocabulary", "text", *columns.values()]]
    for result in results:
        for text, scores in result["texts"].items():
            rows.append([result["vocabulary"], text, *(interval(scores[name], 3) for name in columns)])
        if "gini" in result:
            rows.append([result["vocabulary"], "Gini", "", interval(result["gini"], 3), "", "", ""])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())


def score(
    texts: Texts,
    vocabularies: Annotated[list[str], typer.Option("--vocab", help=f"{VOCAB_HELP} It may be given several times.")],
    method: Method = None,
    parallel: Annotated[
        bool, typer.Option("--parallel", help="The texts are translations, line by line. Gives each one's premium.")
    ] = False,
    morphology: Annotated[list[Path] | None, typer.Option(help="Gold morphs; may be given several times.")] = None,
    lexical_decision: Annotated[Path | None, typer.Option(help="Response times and accuracies.")] = None,
    pretokenizer: Pretokenizer = None,
    as_json: AsJson = False,
    column: Column = "text",
    file_format: Format = None,
    encoding: Encoding = None,
) -> None:
    """Score vocabularies on each text, and on all of them together, with 95% intervals."""
    from bytelab.corpus.parallel import read_parallel
    from bytelab.intrinsic.fairness import premium_draws
    from bytelab.intrinsic.resources import read_lexical_decision, read_morphology
    from bytelab.intrinsic.suite import suite_draws
    from bytelab.segment.encoder import Encoder
    from bytelab.segment.formats import load_vocabulary
    from bytelab.stats.claims import Estimate

    files = Files(texts, file_format, encoding, column)
    lines = read_parallel(texts, encoding) if parallel else []
    gold = {
        name: words for path in morphology or [] for name, words in read_morphology(path, str(path), encoding).items()
    }
    stimuli = read_lexical_decision(lexical_decision, encoding) if lexical_decision else []
    encoders = {name: Encoder(load_vocabulary(name, pretokenizer), method) for name in vocabularies}
    lacking = {"morphology": (gold, "--morphology"), "cognition": (stimuli, "--lexical-decision")}
    unmeasured = {
        name: f"give {flag} FILE; docs/inference.md has the links" for name, (data, flag) in lacking.items() if not data
    }
    results = []
    for vocabulary, encoder in encoders.items():
        pooled = {name: Estimate.of_draws(draws) for name, draws in suite_draws(files, encoder, gold, stimuli).items()}
        result: dict[str, Any] = {"vocabulary": vocabulary, "method": method or encoder.method.name, **pooled}
        result |= {"digit_groups": [each.decode() for each in encoder.pieces("1234567890")], "not_measured": unmeasured}
        each = {str(path): _of_one_text(files.only(path), encoder) for path in texts if files.only(path).has_text}
        if lines:
            premiums, gini = premium_draws([list(map(len, encoder.encode(own))) for own in lines])
            result["gini"] = Estimate.of_draws(gini)
            for path, premium in zip(texts, premiums.T, strict=True):
                each[str(path)]["premium"] = premium
        result["texts"] = {
            text: {name: Estimate.of_draws(draws[name]) for name in _COLUMNS if name in draws}
            for text, draws in each.items()
        }
        results.append(result)
    if as_json:
        print_json(results if len(results) > 1 else results[0])
        return
    _print_table(results)
    for result in results:
        print(f"\n{result['vocabulary']}:")
        for name, value in result.items():
            if isinstance(value, Estimate):
                print(f"{name:32} {interval(value)}")
        print(f"{'digit_groups':32} {'·'.join(result['digit_groups'])}")
        for name, how in unmeasured.items():
            print(f"{name:32} not measured: {how}")
    if len(texts) > 1 and not parallel:
        note("If these texts are translations of each other, line by line, --parallel adds each one's premium.")
