"""Runs a builder, built-in or a user's, and stores what it made."""

from collections.abc import Iterable
from inspect import signature
from typing import Any, cast

from bytelab.config.parts import BUILDERS, builder_part, declared, require_size
from bytelab.config.plugins import load_function
from bytelab.config.records import VocabularyRecord
from bytelab.config.specs import LocalFile, Part, VocabularySpec
from bytelab.corpus.text import Text, load_text
from bytelab.errors import UserError
from bytelab.files import write_json
from bytelab.segment.export import save_vocabulary
from bytelab.segment.formats import load_vocabulary
from bytelab.segment.storing import CHUNK_BYTES, stored_bits
from bytelab.segment.vocabulary import Vocabulary
from bytelab.store import Store, Workplace
from bytelab.vocab.training_text import Built, TooLarge, TrainingText


def _run_plugin(source: LocalFile, text: TrainingText, size: int) -> Built:
    build = load_function(source, "build", "(counts, size) -> tokens")
    tokens = list(build(dict(zip(text.words.words, text.words.counts.tolist(), strict=True)), size))
    if not all(isinstance(token, bytes) for token in tokens):
        raise UserError(f"{source.path}: `build` must return bytes objects.")
    vocabulary = Vocabulary.from_tokens(tokens)
    if len(vocabulary) > size:
        raise UserError(f"{source.path} gave {len(vocabulary)} tokens with the 256 bytes. Return at most {size}.")
    return Built(vocabulary)


def run_builder(builder: Part, text: TrainingText, size: int, **offers: Any) -> Built:
    """Of the `offers`, such as `threads`, a builder gets those that it takes."""
    require_size(builder, size)
    if builder.source:
        built = _run_plugin(builder.source, text, size)
    else:
        build = BUILDERS.module(builder).build
        taken = {name: value for name, value in offers.items() if name in signature(build).parameters}
        built = build(text, size, **builder.options, **taken)
    if len(built.vocabulary) < size and not declared(builder, "MAY_FALL_SHORT"):
        raise TooLarge(size, len(built.vocabulary))
    return built


def build_vocabulary(documents: Iterable[str | bytes], builder: str, size: int) -> Vocabulary:
    """Learn `size` tokens, the 256 bytes among them. `builder` is a built-in one's name, or a Python file."""
    text = Text.of(documents)
    return run_builder(builder_part(builder), TrainingText(lambda: [text]), size).vocabulary


def training_text(spec: VocabularySpec, store: Store) -> TrainingText:
    assert spec.corpus
    sample = load_text(store, spec.corpus, "train").head(spec.sample_bytes)
    surprisals = stored_bits(store, spec.entropies, "train", "surprisal") if spec.entropies else None
    return TrainingText(lambda: (chunk for _, chunk in sample.chunks(CHUNK_BYTES)), surprisals)


def store_vocabulary(spec: VocabularySpec, place: Workplace) -> VocabularyRecord:
    store, folder = place.store, place.folder
    if spec.published:
        source = store.file(spec.published)
        path = folder / f"published{source.suffix}"
        path.write_bytes(source.read_bytes())
        built = Built(load_vocabulary(path))
    else:
        built = run_builder(spec.builder, training_text(spec, store), spec.size)
        path = folder / "tokenizer.json"
        save_vocabulary(built.vocabulary, path)
    if built.certificate:
        write_json(folder / "certificate.json", built.certificate)
    record = VocabularyRecord(file=path.name, size=len(built.vocabulary), method=built.vocabulary.method)
    return cast(VocabularyRecord, {**record, **built.facts})
