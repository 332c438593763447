"""A published tokenizer's own library. It gives the ids wherever we have no fast way that is known to agree."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from bytelab.corpus.text import Text
from bytelab.errors import UserError
from bytelab.segment.spelling import unspell


@dataclass(frozen=True)
class Normalized:
    words: list[bytes]
    origins: np.ndarray | None  # per byte of the words, where a piece starting there starts in the original


class Library(Protocol):
    def encode(self, documents: Sequence[bytes]) -> Sequence[Sequence[int] | np.ndarray]: ...

    def decode(self, ids: Sequence[int]) -> bytes: ...

    def starts(self, document: bytes) -> np.ndarray:
        """Of the pieces that `encode` gives, where the text does not come back from them."""

    def words(self, document: bytes, with_origins: bool) -> Normalized:
        """The normalised pre-tokens, for our other methods. Origins cost far more than the words."""


def _decoded(document: bytes) -> str:
    try:
        return document.decode()
    except UnicodeDecodeError as error:
        raise UserError(f"This tokenizer reads only UTF-8, and byte {error.start} of a document is not.") from None


def _after_the_last(starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Text that the normaliser dropped goes to the piece after it."""
    return np.minimum(starts, np.concatenate([[0], ends[:-1]]))


def _byte_places(document: bytes) -> np.ndarray:
    """Of each character, and of the end."""
    return np.append(np.flatnonzero(np.frombuffer(document, np.uint8) & 0xC0 != 0x80), len(document))


class HuggingFace:
    def __init__(self, tokenizer: Any, byte_level: bool) -> None:
        tokenizer.no_padding()
        tokenizer.no_truncation()
        tokenizer.post_processor = None  # it only adds special tokens and trims offsets
        tokenizer.encode_special_tokens = True  # which means: as text
        self.tokenizer = tokenizer
        self._to_bytes: Callable[[str], bytes] = unspell if byte_level else str.encode

    def encode(self, documents: Sequence[bytes]) -> list[list[int]]:
        try:
            return [each.ids for each in self.tokenizer.encode_batch_fast(list(map(_decoded, documents)))]
        except UserError:
            raise
        except Exception as error:  # the library raises nothing narrower
            raise UserError(
                f"Hugging Face cannot encode this text: {error}. Give the tokenizer an unk token."
            ) from None

    def decode(self, ids: Sequence[int]) -> bytes:
        return self.tokenizer.decode(ids, skip_special_tokens=False).encode()

    def starts(self, document: bytes) -> np.ndarray:
        offsets = np.array(self.tokenizer.encode(_decoded(document)).offsets, np.int64).reshape(-1, 2)
        return _after_the_last(*_byte_places(document)[offsets].T)

    def words(self, document: bytes, with_origins: bool) -> Normalized:
        from tokenizers import PreTokenizedString, Regex
        from tokenizers.pre_tokenizers import Split

        string, tokenizer = PreTokenizedString(_decoded(document)), self.tokenizer
        if tokenizer.normalizer is not None:
            string.normalize(tokenizer.normalizer.normalize)
        if tokenizer.pre_tokenizer is not None:
            tokenizer.pre_tokenizer.pre_tokenize(string)
        words = [self._to_bytes(word) for word, *_ in string.get_splits("original", "byte") if word]
        if not (with_origins and words) or b"".join(words) == document:
            return Normalized(words, None)
        Split(Regex(r"[\s\S]"), "isolated").pre_tokenize(string)
        characters = string.get_splits("original", "byte")
        starts = _after_the_last(*np.array([span for _, span, _ in characters]).T)
        return Normalized(words, np.repeat(starts, [len(self._to_bytes(each)) for each, *_ in characters]))


@dataclass(frozen=True)
class SentencePiece:
    processor: Any
    word_pattern: str

    def encode(self, documents: Sequence[bytes]) -> list[np.ndarray]:
        return self.processor.encode(list(documents), num_threads=1, return_type="numpy")

    def decode(self, ids: Sequence[int]) -> bytes:
        return self.processor.decode(list(ids)).encode()

    def starts(self, document: bytes) -> np.ndarray:
        spans = self.processor.encode(_decoded(document), return_type="offset_mapping")["offsets"]
        return _after_the_last(*_byte_places(document)[np.array(spans, np.int64).reshape(-1, 2)].T)

    def words(self, document: bytes, with_origins: bool) -> Normalized:
        normalized, offsets = self.processor.normalize(document, with_offsets=True)
        words = [word.encode() for word in re.findall(self.word_pattern, normalized.decode()) if word]
        return Normalized(words, np.array(offsets[: len(normalized)], np.int64) if with_origins else None)


@dataclass(frozen=True)
class Tiktoken:
    encoding: Any
    pretokenize: Callable[[Text], Text]

    def encode(self, documents: Sequence[bytes]) -> list[np.ndarray]:
        return [self.encoding.encode_to_numpy(_decoded(each), disallowed_special=()) for each in documents]

    def decode(self, ids: Sequence[int]) -> bytes:
        return self.encoding.decode_bytes(ids)

    def starts(self, document: bytes) -> np.ndarray:
        raise UserError("tiktoken drops the text that the pre-tokenizer does not match. Give one that matches all.")

    def words(self, document: bytes, with_origins: bool) -> Normalized:
        return Normalized(list(self.pretokenize(Text.of([document]))), None)


@dataclass(frozen=True)
class AddedTokens:
    """Tokens that are cut out of the text before the rest is pre-tokenized, in one pass over it."""

    tokens: tuple[bytes, ...]
    ids: tuple[int, ...]  # -1 for a special token, which stays text, but hides any other that it overlaps


@dataclass(frozen=True)
class Published:
    """What a published vocabulary has beside its tokens."""

    library: Library
    byte_level: bool
    changes: tuple[str, ...]  # the settings by which it can change or lose text
    added: tuple[AddedTokens, ...] = ()
    nfc: bool = False
    whole_words: bool = False  # a pre-token that is a token skips the merges
    ranks_results: bool = False  # a merge's rank is its result's id, as in tiktoken
    unknown_id: int | None = None
    max_word_characters: int | None = None  # WordPiece: a longer word, or one with an unknown part, is unknown
    dropout: float | None = None
    only_own: str = ""  # the setting, if any, that none of our other methods can follow
