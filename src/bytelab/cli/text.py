"""Commands on text files and vocabularies."""

import itertools
import json
import os
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from bytelab.cli.output import AsJson, Encoding, interval, note, print_json
from bytelab.errors import UserError
from bytelab.files import write_json

Texts = Annotated[list[Path], typer.Argument(metavar="TEXT...", help="Text, JSON Lines, CSV or Parquet files.")]
Vocab = Annotated[str, typer.Option("--vocab", help="A tokenizer.json, a SentencePiece model or a model's name.")]
Method = Annotated[
    str | None, typer.Option(help="An inference method or a Python file; the vocabulary's own by default.")
]
Column = Annotated[str, typer.Option(help="That holds the text, in a table or JSON Lines.")]
Format = Annotated[str | None, typer.Option("--format", help="text, jsonl, csv or parquet, if the name does not say.")]
Threads = Annotated[int | None, typer.Option(min=1, help="All cores by default. Results do not depend on it.")]
Certificate = Annotated[Path | None, typer.Option(help="Where to store the bound's proof.")]
DEFAULT_SECONDS = 60.0


class _Files:
    """Documents that can be read more than once. The first reading says what it dropped or changed."""

    def __init__(self, paths: list[Path], file_format: str | None, encoding: str | None, column: str) -> None:
        from bytelab.config.specs import Reading

        self.paths, self.reading, self.told = paths, Reading(file_format, encoding, column), False
        for path in paths:
            if path.is_dir() or not path.exists():
                raise UserError(f"{path} is not a file. Check the path; for a folder, give {path}/*.")

    def __iter__(self) -> Iterator[Iterable[bytes]]:
        from bytelab.corpus.documents import read_documents

        changes: Counter[str] = Counter()
        for path in self.paths:
            yield from read_documents(path, self.reading, changes)
        if changes and not self.told:
            note("; ".join(f"{what}: {count:,}" for what, count in changes.items()))
        self.told = True

    def batches(self) -> Iterator[Any]:
        from bytelab.segment.encoder import BATCH_BYTES
        from bytelab.segment.pretokenize import batches

        return (text for text, _ in batches(self, BATCH_BYTES))


def _threads(given: int | None) -> int:
    return given or (len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1)


def _require_writable(*paths: Path | None) -> None:
    """Before the work, so that none is lost."""
    for path in filter(None, paths):
        parent = next(folder for folder in path.absolute().parents if folder.exists())
        if path.is_dir() or not parent.is_dir() or not os.access(parent, os.W_OK):
            raise UserError(f"Cannot write {path}. Give a file in a folder that you may write to.")


def _verdict(facts: dict[str, Any]) -> str:
    if facts["proved_optimal"]:
        return "Proved optimal."
    longest = facts["max_token_bytes"]
    among = f" whose tokens have at most {longest} bytes" if longest else ""
    solver = " HiGHS reports it optimal, which no certificate backs." if facts.get("solver_says_optimal") else ""
    return f"It uses at most {facts['gap']:.4%} more tokens than any vocabulary of this size{among}.{solver}"


def vocab(
    texts: Texts,
    builder: Annotated[
        str,
        typer.Option(
            help="bpe, wordpiece, unigram, sage, superbpe, characters, greedtok, entropy, optimal, or a Python file."
        ),
    ],
    size: Annotated[int, typer.Option(help="Tokens, the 256 bytes among them.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The tokenizer.json to write.")],
    method: Annotated[str | None, typer.Option(help="To export for, if not the builder's own.")] = None,
    seconds: Annotated[
        float | None, typer.Option(min=0, help="For optimal: when to stop; 60 unless --gap is given.")
    ] = None,
    gap: Annotated[
        float | None, typer.Option(min=0, max=1, help="For optimal: the gap to stop at; 0.002 is 0.2%.")
    ] = None,
    certificate: Certificate = None,
    threads: Threads = None,
    column: Column = "text",
    file_format: Format = None,
    encoding: Encoding = None,
) -> None:
    """Build a vocabulary."""
    from bytelab.config.parts import builder_part, method_part, own_method, supports
    from bytelab.segment.formats import save_vocabulary
    from bytelab.vocab.building import run_builder
    from bytelab.vocab.training_text import TrainingText

    part, files, options = builder_part(builder), _Files(texts, file_format, encoding, column), dict[str, Any]()
    if method and (method_part(method).source or not supports(builder, method)):
        raise UserError(f"A {builder} vocabulary cannot be exported for {method}. Try {own_method(builder)}.")
    if output.resolve() in [path.resolve() for path in texts]:
        raise UserError(f"{output} is one of the texts, and would be lost. Choose another output.")
    _require_writable(output, certificate)
    if builder == "optimal":
        from bytelab.vocab.optimal import Limits

        limits = Limits(
            seconds=DEFAULT_SECONDS if seconds is None and gap is None else seconds, gap=gap or 0, progress=note
        )
        limits.stop_on_signals()
        options["limits"] = limits
    elif seconds is not None or gap is not None or certificate:
        raise UserError("--seconds, --gap and --certificate are for --builder optimal. Remove them.")
    if builder in ("optimal", "sage"):
        options["threads"] = _threads(threads)
    built = run_builder(part, TrainingText(files.batches), size, **options)
    if caveat := save_vocabulary(built.vocabulary, output, method):
        note(caveat)
    if built.certificate:
        if certificate:
            write_json(certificate, built.certificate)
        note(f"{built.facts['tokens']:,} tokens, checked bound {built.facts['lower_bound']:,}. {_verdict(built.facts)}")
    print(output)


def segment(
    texts: Texts,
    vocabulary: Vocab,
    method: Method = None,
    count: Annotated[bool, typer.Option("--count", help="Print only the number of pieces.")] = False,
    ids: Annotated[bool, typer.Option("--ids", help="Print ids instead of pieces.")] = False,
    seed: Annotated[int, typer.Option(min=0, max=2**32, help="For dropout.")] = 0,
    threads: Threads = None,
    column: Column = "text",
    file_format: Format = None,
    encoding: Encoding = None,
) -> None:
    """Print a JSON array of pieces per document. A byte that is part of a character is written \\udc80 to \\udcff."""
    from bytelab.segment.encoder import Encoder
    from bytelab.segment.formats import load_vocabulary

    files = _Files(texts, file_format, encoding, column)
    encoder = Encoder(load_vocabulary(vocabulary), method, threads=_threads(threads), seed=seed)
    if count:
        print(sum(len(batch.ids) for batch in encoder.stream(files)))
        return
    opening = "["
    for batch in encoder.stream(files):
        bounds = batch.offsets.tolist()
        documents = (
            (batch.ids[start:stop].tolist() for start, stop in itertools.pairwise(bounds))
            if ids
            else (
                [p.decode(errors="surrogateescape") for p in each]
                for each in encoder.segmentation(batch).pieces(batch.text)
            )
        )
        for number, items in enumerate(documents, 1):
            goes_on = batch.continues and number == len(batch.text)
            line = opening + json.dumps(items, ensure_ascii=False)[1:-1] + ("" if goes_on else "]\n")
            sys.stdout.buffer.write(line.encode(errors="backslashreplace"))
            opening = ", " if goes_on else "["


def score(
    texts: Texts,
    vocabulary: Vocab,
    method: Method = None,
    morphology: Annotated[list[Path] | None, typer.Option(help="Gold morphs; may be given several times.")] = None,
    lexical_decision: Annotated[Path | None, typer.Option(help="Response times and accuracies.")] = None,
    as_json: AsJson = False,
    column: Column = "text",
    file_format: Format = None,
    encoding: Encoding = None,
) -> None:
    """Score a vocabulary and method on the intrinsic suite."""
    from bytelab.intrinsic.resources import read_lexical_decision, read_morphology
    from bytelab.intrinsic.suite import suite_draws
    from bytelab.segment.encoder import Encoder
    from bytelab.segment.formats import load_vocabulary
    from bytelab.stats.claims import Estimate

    files = _Files(texts, file_format, encoding, column)
    gold = {
        name: words for path in morphology or [] for name, words in read_morphology(path, str(path), encoding).items()
    }
    stimuli = read_lexical_decision(lexical_decision, encoding) if lexical_decision else []
    encoder = Encoder(load_vocabulary(vocabulary), method)
    scores = {name: Estimate.of_draws(draws) for name, draws in suite_draws(files, encoder, gold, stimuli).items()}
    lacking = {"morphology": (gold, "--morphology"), "cognition": (stimuli, "--lexical-decision")}
    unmeasured = {
        name: f"give {flag} FILE; docs/inference.md has the links" for name, (data, flag) in lacking.items() if not data
    }
    if as_json:
        print_json({"method": method or encoder.method.name, **scores, "not_measured": unmeasured})
        return
    for name, value in scores.items():
        print(f"{name:32} {interval(value)}")
    for name, how in unmeasured.items():
        print(f"{name:32} not measured: {how}")


def certify(
    texts: Texts,
    vocabulary: Vocab,
    seconds: Annotated[float, typer.Option(min=0, help="To spend on the bound.")] = 45,
    certificate: Certificate = None,
    as_json: AsJson = False,
    column: Column = "text",
    file_format: Format = None,
    encoding: Encoding = None,
) -> None:
    """Prove how far a byte-level vocabulary is from the best one of its size."""
    from bytelab.segment.formats import load_vocabulary
    from bytelab.vocab import certify as certifying
    from bytelab.vocab.optimal import Limits

    files, limits = _Files(texts, file_format, encoding, column), Limits(seconds=seconds, progress=note)
    _require_writable(certificate)
    limits.stop_on_signals()
    facts, proof = certifying.certify(files.batches(), load_vocabulary(vocabulary), limits)
    if certificate:
        write_json(certificate, proof)
    if as_json:
        print_json(facts)
        return
    print(f"tokens       {facts['tokens']:,} by least-tokens; {facts['own_tokens']:,} by {facts['own_method']}")
    print(f"lower_bound  {facts['lower_bound']:,} for {facts['size']:,} tokens")
    print(f"gap          {facts['gap']:.4%}\n{_verdict(facts)}")


def verify(certificate: Path) -> None:
    """Check a stored certificate in exact arithmetic, and print the bound that it proves for the words it lists."""
    from bytelab.reading import small_text
    from bytelab.vocab.checker import check

    try:
        print(check(json.loads(small_text(certificate, 1 << 31))))
    except (ValueError, KeyError, TypeError, IndexError, ZeroDivisionError, RecursionError) as error:
        raise UserError(
            f"{certificate} is rejected: {error if isinstance(error, ValueError) else repr(error)}."
        ) from None
