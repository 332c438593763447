"""SuperBPE (Liu et al. 2025): ordinary BPE first, then merges that may cross the spaces between words."""

from dataclasses import replace

import numpy as np

from bytelab.config.pretokenizers import with_phrases
from bytelab.segment.encoder import Encoder
from bytelab.segment.vocabulary import BYTES, Vocabulary
from bytelab.segment.words import count_words
from bytelab.vocab.builders import bpe
from bytelab.vocab.spm import merged_pieces
from bytelab.vocab.training_text import Built, TrainingText

METHOD = "merges"
UNSPACED_BYTES = 4_000_000
SUBWORD_SHARE = 0.5  # of the merges
_SPARE = 16  # a few pieces spell the same bytes by two routes, and count once


def _with_phrases(text: TrainingText, subwords: Vocabulary, size: int) -> Vocabulary:
    subwords = replace(subwords, pretokenizer=with_phrases(text.pretokenizer))
    phrases = count_words(text.pretokens(subwords.pretokenizer))
    ids, offsets = Encoder(subwords).split(phrases.words)
    encoded = (phrase.tolist() for phrase in np.split(ids, offsets[1:-1]))
    pieces = merged_pieces(zip(encoded, phrases.counts.tolist(), strict=True), size - len(subwords) + _SPARE)
    full = bpe.extend(subwords, pieces)
    return replace(full, tokens=full.tokens[:size], merges=(full.merges or ())[: size - len(BYTES)])


def build(text: TrainingText, size: int) -> Built:
    subwords = bpe.build(text, len(BYTES) + round(SUBWORD_SHARE * (size - len(BYTES)))).vocabulary
    vocabulary = _with_phrases(text, subwords, size)
    if len(vocabulary) < size:  # a small text runs out of phrases, so it takes all the subwords that it has
        vocabulary = _with_phrases(text, bpe.build(text, size).vocabulary, size)
    return Built(vocabulary)
