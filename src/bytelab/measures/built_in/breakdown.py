"""Where the loss falls. Each value is in bits per byte of the whole text, so those of a group add up to the loss.

A word is a pre-token of GPT-4o's pattern that has a letter, with the space or sign before it. A subword's bits belong
to no single byte, so a subword model has no values by place.
"""

import numpy as np

from bytelab.corpus.text import Text
from bytelab.measures.model import Model
from bytelab.segment.pretokenize import pretokenize
from bytelab.segment.words import count_words

COUNTED_BYTES = 4_000_000  # of the training text
FREQUENT, RARE = 1e-3, 1e-5  # as shares of its pre-tokens
PLACES = ("before the word", "letter 1", "letter 2", "letter 3", "later letters")
KINDS = ("frequent words", "common words", "rare words", "digits", "punctuation", "spaces")


def _kind(pretoken: str, frequency: float) -> str:
    if any(map(str.isalpha, pretoken)):
        return "frequent words" if frequency >= FREQUENT else "common words" if frequency >= RARE else "rare words"
    return "digits" if any(map(str.isnumeric, pretoken)) else "spaces" if pretoken.isspace() else "punctuation"


def _places(pretoken: str) -> list[int]:
    """For each byte its index in PLACES, or one past them outside words."""
    if not any(map(str.isalpha, pretoken)):
        return [len(PLACES)] * len(pretoken.encode())
    numbered = enumerate(pretoken, pretoken[0].isalpha())
    return [min(place, len(PLACES) - 1) for place, character in numbered for _ in character.encode()]


def measure(model: Model, text: Text, training: Text) -> dict[str, float]:
    counted = count_words([pretokenize(training.head(COUNTED_BYTES), "gpt4o")])
    frequencies = dict(zip(counted.words, counted.counts / counted.counts.sum(), strict=True))
    pretokens, bits = pretokenize(text, "gpt4o"), model.byte_bits(text) / len(text.data)
    kinds = [KINDS.index(_kind(each.decode(), frequencies.get(each, 0))) for each in pretokens]
    by_kind = np.bincount(np.repeat(kinds, np.diff(pretokens.offsets)), bits, len(KINDS))
    values = {f"kind.{name}": value for name, value in zip(KINDS, by_kind.tolist(), strict=True)}
    if not model.tokens:
        by_place = np.bincount([place for each in pretokens for place in _places(each.decode())], bits, len(PLACES) + 1)
        names = (*PLACES, "outside words")
        values |= {f"place.{name}": value for name, value in zip(names, by_place.tolist(), strict=True)}
    return {name: value for name, value in values.items() if value}
