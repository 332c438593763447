"""Commands that build, apply and score a vocabulary."""

import itertools
import json
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from bytelab.cli.inputs import (
    VOCAB_HELP,
    Certificate,
    Column,
    Files,
    Format,
    Method,
    Texts,
    Threads,
    Vocab,
    require_writable,
)
from bytelab.cli.output import AsJson, Encoding, interval, note, print_json
from bytelab.cli.proofs import verdict
from bytelab.config.parts import BUILDERS
from bytelab.cores import usable_cores
from bytelab.errors import UserError
from bytelab.files import write_json

DEFAULT_SECONDS = 60.0


def vocab(
    texts: Texts,
    builder: Annotated[str, typer.Option(help=f"{', '.join(BUILDERS.names)}, or a Python file.")],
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
    from bytelab.config.methods import supports
    from bytelab.config.parts import builder_part, method_part
    from bytelab.segment.export import save_vocabulary
    from bytelab.vocab.building import run_builder
    from bytelab.vocab.training_text import TrainingText

    part, files, options = builder_part(builder), Files(texts, file_format, encoding, column), dict[str, Any]()
    if method and (method_part(method).source or not supports(part.own_method, method)):
        raise UserError(f"A {builder} vocabulary cannot be exported for {method}. Try {part.own_method}.")
    if output.resolve() in [path.resolve() for path in texts]:
        raise UserError(f"{output} is one of the texts, and would be lost. Choose another output.")
    require_writable(output, certificate)
    if builder == "optimal":
        from bytelab.vocab.builders.optimal import Limits

        limits = Limits(
            seconds=DEFAULT_SECONDS if seconds is None and gap is None else seconds, gap=gap or 0, progress=note
        )
        limits.stop_on_signals()
        options["limits"] = limits
    elif seconds is not None or gap is not None or certificate:
        raise UserError("--seconds, --gap and --certificate are for --builder optimal. Remove them.")
    built = run_builder(part, TrainingText(files.batches), size, threads=threads or usable_cores(), **options)
    if caveat := save_vocabulary(built.vocabulary, output, method):
        note(caveat)
    if built.certificate:
        if certificate:
            write_json(certificate, built.certificate)
        note(f"{built.facts['tokens']:,} tokens, checked bound {built.facts['lower_bound']:,}. {verdict(built.facts)}")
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

    files = Files(texts, file_format, encoding, column)
    encoder = Encoder(load_vocabulary(vocabulary), method, threads=threads or usable_cores(), seed=seed)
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
    vocabularies: Annotated[list[str], typer.Option("--vocab", help=f"{VOCAB_HELP} It may be given several times.")],
    method: Method = None,
    morphology: Annotated[list[Path] | None, typer.Option(help="Gold morphs; may be given several times.")] = None,
    lexical_decision: Annotated[Path | None, typer.Option(help="Response times and accuracies.")] = None,
    as_json: AsJson = False,
    column: Column = "text",
    file_format: Format = None,
    encoding: Encoding = None,
) -> None:
    """Score vocabularies under a method on the intrinsic suite."""
    from bytelab.intrinsic.resources import read_lexical_decision, read_morphology
    from bytelab.intrinsic.suite import suite_draws
    from bytelab.segment.encoder import Encoder
    from bytelab.segment.formats import load_vocabulary
    from bytelab.stats.claims import Estimate

    files = Files(texts, file_format, encoding, column)
    gold = {
        name: words for path in morphology or [] for name, words in read_morphology(path, str(path), encoding).items()
    }
    stimuli = read_lexical_decision(lexical_decision, encoding) if lexical_decision else []
    encoders = {name: Encoder(load_vocabulary(name), method) for name in vocabularies}
    lacking = {"morphology": (gold, "--morphology"), "cognition": (stimuli, "--lexical-decision")}
    unmeasured = {
        name: f"give {flag} FILE; docs/inference.md has the links" for name, (data, flag) in lacking.items() if not data
    }
    results = []
    for vocabulary, encoder in encoders.items():
        scores = {name: Estimate.of_draws(draws) for name, draws in suite_draws(files, encoder, gold, stimuli).items()}
        results.append(
            {"vocabulary": vocabulary, "method": method or encoder.method.name, **scores, "not_measured": unmeasured}
        )
        if not as_json:
            if len(encoders) > 1:
                print(f"{vocabulary}:")
            for name, value in scores.items():
                print(f"{name:32} {interval(value)}")
            for name, how in unmeasured.items():
                print(f"{name:32} not measured: {how}")
    if as_json:
        print_json(results if len(results) > 1 else results[0])
