"""Writes a vocabulary as a tokenizer.json."""

import json
from pathlib import Path
from typing import Any

from bytelab.config.methods import DROPOUT
from bytelab.errors import UserError
from bytelab.files import write_text
from bytelab.segment.foreign import ALPHABET, spell
from bytelab.segment.pretokenize import PATTERNS
from bytelab.segment.vocabulary import Vocabulary

FORMAT = 1
# Outside the byte alphabet, so that "##ing" in a text is never read as markup.
CONTINUING_PREFIX = "⁀"
_BYTE_LEVEL = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True, "use_regex": True}


def pre_tokenizer_json(name: str) -> dict[str, Any]:
    if name == "gpt2":
        return _BYTE_LEVEL
    split = {"type": "Split", "pattern": {"Regex": PATTERNS[name]}, "behavior": "Isolated", "invert": False}
    return {"type": "Sequence", "pretokenizers": [split, {**_BYTE_LEVEL, "use_regex": False}]}


def _model_json(vocabulary: Vocabulary, method: str) -> tuple[dict[str, Any], str]:
    """The nearest Hugging Face model, and the method that Hugging Face will use with it."""
    continuing = vocabulary.continuing or frozenset()
    names = [
        CONTINUING_PREFIX * (index in continuing) + spell(token) if token else f"⟨unused {index}⟩"
        for index, token in enumerate(vocabulary.tokens)
    ]
    ids = {name: index for index, name in enumerate(names)}
    if method == "longest-prefix" or continuing:
        return {
            "type": "WordPiece",
            "vocab": ids,
            "unk_token": ALPHABET[0],  # required, and never used: every byte is a token
            "continuing_subword_prefix": CONTINUING_PREFIX if continuing else "",
            "max_input_chars_per_word": 1 << 30,
        }, "longest-prefix"
    if vocabulary.merges is not None and method in ("merges", "dropout"):
        merges = [[names[left], names[right]] for left, right in vocabulary.merges]
        dropout = DROPOUT if method == "dropout" else None
        return {"type": "BPE", "vocab": ids, "merges": merges, "dropout": dropout}, "merges"
    scored = vocabulary.scores is not None and method == "likelihood"
    scores = vocabulary.scores if vocabulary.scores and scored else [-1.0] * len(names)
    return {"type": "Unigram", "vocab": list(zip(names, scores, strict=True)), "unk_id": None}, "likelihood"


def save_vocabulary(vocabulary: Vocabulary, path: str | Path, method: str | None = None) -> str | None:
    """Write a tokenizer.json. Returns a caveat if Hugging Face will not split exactly as `method` does."""
    method = method or vocabulary.method
    vocabulary.require(method)
    if not isinstance(vocabulary.pretokenizer, str):
        raise UserError("This published tokenizer has a pre-tokenizer of its own. Use its original file.")
    model, their_method = _model_json(vocabulary, method)
    # What the chosen model has no place for. Hugging Face ignores the key.
    model["bytelab"] = {
        "format": FORMAT,
        "method": method,
        "merges": None if model["type"] == "BPE" else vocabulary.merges,
        "scores": vocabulary.scores,
    }
    decoder: dict[str, Any] = _BYTE_LEVEL
    if vocabulary.continuing:
        unmark = {"type": "Replace", "pattern": {"String": CONTINUING_PREFIX}, "content": ""}
        decoder = {"type": "Sequence", "decoders": [unmark, _BYTE_LEVEL]}
    content: dict[str, Any] = {
        "version": "1.0",
        "added_tokens": [],
        "normalizer": None,
        "pre_tokenizer": pre_tokenizer_json(vocabulary.pretokenizer),
        "post_processor": None,
        "decoder": decoder,
        "model": model,
    }
    write_text(Path(path), json.dumps(content, ensure_ascii=False))
    if method == their_method:
        return None
    instead = {
        "merges": "with its own random numbers",
        "longest-prefix": "by longest prefix",
        "likelihood": "into the fewest tokens, breaking ties in its own way",
    }[their_method]
    return f"tokenizer.json cannot express {method} exactly: bytelab will use it, but Hugging Face splits {instead}."
