"""The unigram language model (Kudo 2018): prune a large vocabulary by likelihood."""

import numpy as np

from bytelab.segment.vocabulary import BYTES, Vocabulary
from bytelab.segment.words import WordCounts
from bytelab.vocab.lattice import longest_that_fits
from bytelab.vocab.spm import MAX_PIECE_SYMBOLS, Counted, train_pieces
from bytelab.vocab.training_text import Built, TrainingText, is_unspaced

METHOD = "likelihood"
UNSPACED_BYTES = 4_000_000
MAX_SEEDS = 1_000_000


def _seeds(words: WordCounts) -> Counted:
    """Repeated substrings, scored by the bytes that they cover. On a tie, the one that is seen first.

    SentencePiece's own seeds ignore the counts, and so miss every word that is part of no other, like " because".
    A substring can repeat only if its start does, so each length looks only where the last one found something.
    """
    data, sizes = words.words.data, np.diff(words.words.offsets)
    longest = MAX_PIECE_SYMBOLS if is_unspaced(words) else min(MAX_PIECE_SYMBOLS, longest_that_fits(sizes)[0])
    ends, weights = np.repeat(words.words.offsets[1:], sizes), np.repeat(words.counts, sizes)
    places, numbers = np.arange(len(data)), data.astype(np.int64)
    best = np.empty((3, 0), np.int64)  # lengths, first places, and scores negated
    for length in range(2, longest + 1):
        fits = places + length <= ends[places]
        places = places[fits]
        _, first, numbers = np.unique(numbers[fits] << 8 | data[places + length - 1], True, True)
        counts = np.bincount(numbers, weights[places]).astype(np.int64)
        found = np.stack([np.full_like(first, length), places[first], -counts * length])[:, counts > 1]
        best = np.concatenate([best, found], 1)
        if best.shape[1] > 2 * MAX_SEEDS or length == longest:
            best = best[:, np.lexsort(best)[:MAX_SEEDS]]
        places, numbers = places[counts[numbers] > 1], numbers[counts[numbers] > 1]
    return [(data[at : at + length].tobytes(), -score) for length, at, score in best.T.tolist()]


def build(text: TrainingText, size: int) -> Built:
    words = zip(text.words.words, text.words.counts.tolist(), strict=True)
    scores = {
        bytes(piece): score for piece, score in train_pieces("unigram", words, size - len(BYTES), _seeds(text.words))
    }
    tokens = Vocabulary.from_tokens(scores).tokens[:size]
    unseen = min(scores.values())
    return Built(Vocabulary(tokens, METHOD, scores=tuple(scores.get(token, unseen) for token in tokens)))
