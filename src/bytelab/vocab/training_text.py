"""What a builder is given, and what it gives back."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from bytelab.corpus.text import Text
from bytelab.errors import UserError
from bytelab.segment.pretokenize import pretokenize
from bytelab.segment.vocabulary import Vocabulary
from bytelab.segment.words import WordCounts, count_words


@dataclass(frozen=True)
class TrainingText:
    batches: Callable[[], Iterable[Text]]  # can be read more than once
    surprisals: np.ndarray | None = None  # bits per byte of the batches, under a byte model

    def pretokens(self, pretokenizer: str = "gpt2") -> Iterator[Text]:
        return (pretokenize(batch, pretokenizer) for batch in self.batches())

    @cached_property
    def words(self) -> WordCounts:
        words = count_words(self.pretokens())
        if not len(words.counts):
            raise UserError("There is no text to learn from. Check that the files are not empty.")
        return words


@dataclass(frozen=True)
class Built:
    vocabulary: Vocabulary
    facts: dict[str, Any] = field(default_factory=dict)  # for the record
    certificate: dict[str, Any] | None = None


class TooLarge(UserError):
    def __init__(self, size: int, largest: int) -> None:
        super().__init__(
            f"This text cannot fill a vocabulary of {size:,} tokens: the largest is {largest}. "
            "Ask for that size or less, or add text."
        )
