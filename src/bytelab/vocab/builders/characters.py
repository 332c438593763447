"""The most frequent characters; rarer ones stay as bytes. Text with few characters gives fewer tokens than asked."""

from collections import Counter

from bytelab.segment.vocabulary import BYTES, Vocabulary
from bytelab.vocab.training_text import Built, TrainingText

METHOD = "longest-prefix"
UNSPACED_BYTES = 100_000_000
MAY_FALL_SHORT = True


def build(text: TrainingText, size: int) -> Built:
    counts: Counter[str] = Counter()
    for word, count in zip(text.words.words, text.words.counts.tolist(), strict=True):
        if not word.isascii():
            for character in word.decode(errors="ignore"):
                counts[character] += count * (not character.isascii())
    common = (character.encode() for character, _ in (+counts).most_common(size - len(BYTES)))
    return Built(Vocabulary.from_tokens(common, METHOD))
