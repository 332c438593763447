"""The rise in bits, over the clean text's bytes, when the text is disturbed. After TokSuite."""

import random
import re
import unicodedata

from bytelab.corpus.text import Text
from bytelab.measures.model import Model

SHARE = 0.1  # of the words or spaces that are changed


def _typo(word: str, rng: random.Random) -> str:
    """A letter is dropped, doubled, or swapped with the next."""
    at = rng.randrange(len(word) - 1)
    return (
        word[:at] + rng.choice([word[at + 1], word[at] + word[at : at + 2], word[at + 1] + word[at]]) + word[at + 2 :]
    )


def _other_case(word: str, rng: random.Random) -> str:
    return rng.choice([word[0].swapcase() + word[1:], word.swapcase()])


def disturbed(document: str, kind: str, rng: random.Random) -> str:
    if kind == "accents":  # those of Latin, Greek and Cyrillic letters; other scripts' marks are vowels
        return unicodedata.normalize("NFC", re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", document)))
    if kind == "spaces":
        return re.sub(" ", lambda _: "  " if rng.random() < SHARE else " ", document)
    change = {"typos": _typo, "case": _other_case}[kind]
    return re.sub(r"[^\W\d_]{2,}", lambda word: change(word[0], rng) if rng.random() < SHARE else word[0], document)


def measure(model: Model, text: Text, kinds: list[str]) -> dict[str, float]:
    """Every model gets the same disturbed text. A kind that leaves the text as it is has no value."""
    documents, clean, rises = [each.decode() for each in text], model.bits_per_byte(text), {}
    for kind in kinds:
        rng = random.Random(kind)
        changed = Text.of(disturbed(document, kind, rng) for document in documents)
        if list(changed) != list(text):
            rises[kind] = model.bits_per_byte(changed) * len(changed.data) / len(text.data) - clean
    return rises
