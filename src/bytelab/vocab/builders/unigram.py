"""The unigram language model (Kudo 2018): prune a large vocabulary by likelihood."""

import numpy as np

from bytelab.segment.vocabulary import BYTES, Vocabulary
from bytelab.segment.words import WordCounts
from bytelab.vocab.lattice import build_lattice
from bytelab.vocab.spm import MAX_PIECE_SYMBOLS, Counted, train_pieces
from bytelab.vocab.training_text import Built, TrainingText

METHOD = "likelihood"
MAX_SEEDS = 1_000_000


def _seeds(words: WordCounts) -> Counted:
    """Repeated substrings, scored by the bytes that they cover.

    SentencePiece's own seeds ignore the counts, and so miss every word that is part of no other, like " because".
    """
    lattice = build_lattice(words)
    graph, lengths = lattice.graph, lattice.places[:, 1]
    counts = np.bincount(graph.token, np.repeat(graph.counts, np.diff(graph.first_edge)), lattice.candidates)
    scores = (counts * lengths * (counts > 1) * (lengths <= MAX_PIECE_SYMBOLS)).astype(np.int64)
    best = np.argsort(-scores, kind="stable")[: min(MAX_SEEDS, np.count_nonzero(scores))]
    return zip(lattice.spell(best), scores[best].tolist(), strict=True)


def build(text: TrainingText, size: int) -> Built:
    words = zip(text.words.words, text.words.counts.tolist(), strict=True)
    scores = {
        bytes(piece): score for piece, score in train_pieces("unigram", words, size - len(BYTES), _seeds(text.words))
    }
    tokens = Vocabulary.from_tokens(scores).tokens[:size]
    unseen = min(scores.values())
    return Built(Vocabulary(tokens, METHOD, scores=tuple(scores.get(token, unseen) for token in tokens)))
