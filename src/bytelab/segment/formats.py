"""Reads a vocabulary from a tokenizer.json or a SentencePiece model."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

from bytelab.corpus.download import published_tokenizer
from bytelab.errors import UserError
from bytelab.files import require_format
from bytelab.reading import byte_blocks, small_text
from bytelab.segment.export import FORMAT, pre_tokenizer_json
from bytelab.segment.foreign import ALPHABET, Frontend, hugging_face_normalizer, sentencepiece_normalizer, unspell
from bytelab.segment.pretokenize import MAX_PRETOKEN_BYTES, PATTERNS
from bytelab.segment.vocabulary import BYTES, Vocabulary

MAX_CHARACTERS = 256 << 20
_OWN_METHODS = {"BPE": "merges", "WordPiece": "longest-prefix", "Unigram": "likelihood"}


def _filled(vocabulary: Vocabulary) -> Vocabulary:
    """Append the single bytes that a published vocabulary lacks, so that every word can be split."""
    tokens, continuing = list(vocabulary.tokens), vocabulary.continuing
    known = {(token, index in (continuing or ())) for index, token in enumerate(tokens)}
    tokens += [byte for byte in BYTES if (byte, False) not in known]
    if continuing is not None:
        first = len(tokens)
        tokens += [byte for byte in BYTES if (byte, True) not in known]
        continuing |= frozenset(range(first, len(tokens)))
    scores = vocabulary.scores
    if scores is not None:
        scores += (min(scores) - 10,) * (len(tokens) - len(scores))  # SentencePiece's penalty
    return replace(vocabulary, tokens=tuple(tokens), scores=scores, continuing=continuing)


def _steps(component: dict[str, Any] | None) -> list[dict[str, Any]]:
    if not component:
        return []
    return [step for inner in component.get("pretokenizers", []) for step in _steps(inner)] or [component]


def _known_pretokenizer(content: dict[str, Any]) -> str | None:
    def essence(component: dict[str, Any] | None) -> list[dict[str, Any]]:
        return [{**step, "trim_offsets": None} for step in _steps(component)]

    if content["normalizer"] or content["model"].get("ignore_merges"):
        return None
    return next((n for n in PATTERNS if essence(pre_tokenizer_json(n)) == essence(content["pre_tokenizer"])), None)


def _fallback_bytes(tokens: list[bytes]) -> list[bytes]:
    """`<0x41>` stands for a byte, and is used only where no ordinary token is that byte."""
    ordinary = set(tokens)
    decoded = [bytes.fromhex(t[3:5].decode()) if re.fullmatch(rb"<0x[0-9A-F]{2}>", t) else t for t in tokens]
    return [b"" if new != old and new in ordinary else new for new, old in zip(decoded, tokens, strict=True)]


def _from_tokenizer_json(text: str, path: Path) -> Vocabulary:
    from tokenizers import Tokenizer

    try:
        tokenizer = Tokenizer.from_str(text)
    except Exception as error:  # the library raises nothing narrower
        raise UserError(f"{path} is not a tokenizer.json: {error}. Check the file.") from None
    content = json.loads(tokenizer.to_str())  # one spelling of merges, and every default filled in
    model, ours = content["model"], json.loads(text)["model"].get("bytelab")
    prefix = model.get("continuing_subword_prefix") or ""
    if model["type"] not in _OWN_METHODS or model.get("end_of_word_suffix") or (prefix and model["type"] == "BPE"):
        raise UserError(f"{path}: only plain BPE, WordPiece and Unigram models are supported. Use another tokenizer.")
    steps = _steps(content["pre_tokenizer"])
    byte_level = any(step["type"] == "ByteLevel" for step in steps)
    is_unigram = model["type"] == "Unigram"
    ids = {name: index for index, (name, _) in enumerate(model["vocab"])} if is_unigram else model["vocab"]
    special = {added["id"] for added in content["added_tokens"] if added["special"]}
    tokens, continuing = [b""] * (max(ids.values(), default=-1) + 1), set()
    for name, index in ids.items():
        if prefix and name.startswith(prefix) and name != prefix:
            name = name.removeprefix(prefix)
            continuing.add(index)
        if index not in special and (not byte_level or set(name).issubset(ALPHABET)):
            tokens[index] = unspell(name) if byte_level else name.encode()
    if model.get("byte_fallback"):
        tokens = _fallback_bytes(tokens)
    keeps_text = all(
        step["type"] in ("ByteLevel", "Split", "Digits", "Punctuation")
        and not step.get("add_prefix_space")
        and step.get("behavior") != "Removed"
        for step in steps
    )
    unknown_id = model.get("unk_id") if is_unigram else ids.get(model.get("unk_token"))
    vocabulary = Vocabulary(
        tuple(tokens),
        "dropout" if model.get("dropout") else _OWN_METHODS[model["type"]],
        tuple((ids[left], ids[right]) for left, right in model["merges"]) if "merges" in model else None,
        tuple(score for _, score in model["vocab"]) if is_unigram else None,
        frozenset(continuing) if prefix else None,
        _known_pretokenizer(content)
        or Frontend(
            hugging_face_normalizer(tokenizer, byte_level),
            lossless=byte_level and keeps_text and not content["normalizer"],
            byte_level=byte_level,
            whole_words=bool(model.get("ignore_merges")),
            unknown_id=None if byte_level else unknown_id,
            first_filler=len(tokens),
            max_word_characters=model.get("max_input_chars_per_word"),
        ),
    )
    if ours:
        require_format(ours.get("format"), FORMAT, path)
        merges = vocabulary.merges if ours["merges"] is None else tuple(map(tuple, ours["merges"]))
        scores = ours["scores"] and tuple(ours["scores"])
        vocabulary = replace(vocabulary, method=ours["method"], merges=merges, scores=scores)
    return _filled(vocabulary)


def _pairs_by_score(pieces: Sequence[str], scores: Sequence[float]) -> tuple[tuple[int, int], ...]:
    """SentencePiece's BPE stores no merges: it joins any two neighbours, the best-scored result first."""
    ids = {piece: index for index, piece in enumerate(pieces) if piece}
    return tuple(
        (ids[piece[:cut]], ids[piece[cut:]])
        for piece in sorted(ids, key=lambda piece: -scores[ids[piece]])
        for cut in range(1, len(piece))
        if piece[:cut] in ids and piece[cut:] in ids
    )


def _from_sentencepiece(serialized: bytes, path: Path) -> Vocabulary:
    from google.protobuf.message import DecodeError
    from sentencepiece import SentencePieceProcessor

    messages = import_module("sentencepiece.sentencepiece_model_pb2")  # generated, so its names are untyped

    try:
        model = messages.ModelProto.FromString(serialized)
        processor = SentencePieceProcessor(model_proto=serialized)
        unknown_id = processor.unk_id()
    except (DecodeError, RuntimeError, OSError, ValueError):
        model = None
    if not model or not model.pieces:
        raise UserError(f"{path} is neither a tokenizer.json nor a SentencePiece model. Check the file.")
    kinds = messages.ModelProto.SentencePiece
    pieces = [p.piece if p.type in (kinds.NORMAL, kinds.USER_DEFINED, kinds.BYTE) else "" for p in model.pieces]
    scores = tuple(p.score for p in model.pieces)
    tokens = [piece.encode() for piece in pieces]
    if model.trainer_spec.byte_fallback:
        tokens = _fallback_bytes(tokens)
        penalty = min(scores) - 10
        scores = tuple(penalty if p.type == kinds.BYTE else p.score for p in model.pieces)
    is_bpe = model.trainer_spec.model_type == messages.TrainerSpec.BPE
    spans_words = any("▁" in piece.lstrip("▁") for piece in pieces)
    word_pattern = rf"(?s).{{1,{MAX_PRETOKEN_BYTES // 4}}}" if spans_words else "▁*[^▁]*"
    frontend = Frontend(
        sentencepiece_normalizer(processor, word_pattern),
        lossless=False,
        byte_level=False,
        unknown_id=unknown_id,
        first_filler=len(tokens),
    )
    if is_bpe:
        return _filled(Vocabulary(tuple(tokens), "merges", _pairs_by_score(pieces, scores), pretokenizer=frontend))
    return _filled(Vocabulary(tuple(tokens), "likelihood", scores=scores, pretokenizer=frontend))


def load_vocabulary(source: str | Path) -> Vocabulary:
    """From a tokenizer.json, a SentencePiece model, a folder that holds a tokenizer.json, or a model's name."""
    path = Path(source)
    if path.is_dir():
        path /= "tokenizer.json"
    elif not path.exists() and path.suffix.lower() not in (".json", ".model") and isinstance(source, str):
        path = published_tokenizer(source)
    blocks = byte_blocks(path)
    head = next(blocks, b"")
    if head.lstrip(b"\xef\xbb\xbf\xff\xfe\x00 \t\r\n").startswith(b"{"):
        return _from_tokenizer_json(small_text(path, MAX_CHARACTERS), path)
    if path.stat().st_size > MAX_CHARACTERS:
        raise UserError(f"{path} is over the limit of {MAX_CHARACTERS:,} bytes. Is it a tokenizer?")
    return _from_sentencepiece(b"".join([head, *blocks]), path)
