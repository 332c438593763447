"""The normaliser and pre-tokenizer of a published tokenizer, with a way back to the original bytes."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np


def _byte_alphabet() -> str:
    """GPT-2's convention: a printable byte stands for itself, and the others take U+0100 onwards."""
    spare = iter(range(256, 512))
    return "".join(chr(b if chr(b).isprintable() and b != 32 else next(spare)) for b in range(256))


ALPHABET = _byte_alphabet()
_TO_BYTES = {ord(character): value for value, character in enumerate(ALPHABET)}


def spell(token: bytes) -> str:
    return token.decode("latin-1").translate(ALPHABET)


def unspell(spelling: str) -> bytes:
    return spelling.translate(_TO_BYTES).encode("latin-1")


@dataclass(frozen=True)
class Normalized:
    words: list[bytes]
    origins: np.ndarray | None  # per byte of the words, where a piece starting there starts in the original


# The flag asks for origins, which cost far more than the words.
Normalizer = Callable[[bytes, bool], Normalized]


@dataclass(frozen=True)
class Frontend:
    normalize: Normalizer
    lossless: bool
    byte_level: bool
    whole_words: bool = False  # a pre-token that is a token skips the merges
    unknown_id: int | None = None
    first_filler: int = 0  # ids from here on are bytes that the published vocabulary lacks
    max_word_characters: int | None = None  # WordPiece: a longer word, or one with a filler, is unknown


def _origins(starts: np.ndarray, ends: np.ndarray, sizes: list[int]) -> np.ndarray:
    """Text that the normaliser dropped goes to the piece after it."""
    return np.repeat(np.minimum(starts, np.concatenate([[0], ends[:-1]])), sizes)


def hugging_face_normalizer(tokenizer: Any, byte_level: bool) -> Normalizer:
    from tokenizers import PreTokenizedString, Regex
    from tokenizers.pre_tokenizers import Split

    each_character = Split(Regex(r"[\s\S]"), "isolated")
    to_bytes: Callable[[str], bytes] = unspell if byte_level else str.encode

    def normalize(document: bytes, with_origins: bool) -> Normalized:
        string = PreTokenizedString(document.decode())
        if tokenizer.normalizer:
            string.normalize(tokenizer.normalizer.normalize)
        if tokenizer.pre_tokenizer:
            tokenizer.pre_tokenizer.pre_tokenize(string)
        words = [to_bytes(word) for word, *_ in string.get_splits("original", "byte") if word]
        if not (with_origins and words) or b"".join(words) == document:
            return Normalized(words, None)
        each_character.pre_tokenize(string)
        characters = string.get_splits("original", "byte")
        spans = np.array([span for _, span, _ in characters])
        return Normalized(words, _origins(spans[:, 0], spans[:, 1], [len(to_bytes(c)) for c, *_ in characters]))

    return normalize


def sentencepiece_normalizer(processor: Any, word_pattern: str) -> Normalizer:
    def normalize(document: bytes, with_origins: bool) -> Normalized:
        normalized, offsets = processor.normalize(document, with_offsets=True)
        words = [word.encode() for word in re.findall(word_pattern, normalized.decode()) if word]
        return Normalized(words, np.array(offsets[: len(normalized)], np.int64) if with_origins else None)

    return normalize
