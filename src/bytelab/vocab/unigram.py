"""The unigram language model (Kudo 2018): prune a large vocabulary by likelihood."""

from bytelab.segment.vocabulary import BYTES, Vocabulary
from bytelab.vocab.spm import train_pieces
from bytelab.vocab.training_text import Built, TrainingText


def build(text: TrainingText, size: int) -> Built:
    words = zip(text.words.words, text.words.counts.tolist(), strict=True)
    scores = {bytes(piece): score for piece, score in train_pieces("unigram", words, size - len(BYTES))}
    tokens = Vocabulary.from_tokens(scores).tokens[:size]
    unseen = min(scores.values())
    return Built(Vocabulary(tokens, "likelihood", scores=tuple(scores.get(token, unseen) for token in tokens)))
