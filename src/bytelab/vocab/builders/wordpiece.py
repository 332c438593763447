"""WordPiece as Hugging Face trains it: BPE in which a word's first byte is a symbol of its own.

Hugging Face's trainer numbers those symbols in hash order, so its ties fall differently from run to run.
The same merges are learned here by SentencePiece, which repeats.
"""

from bytelab.segment.vocabulary import BYTES, Vocabulary
from bytelab.vocab.spm import merged_pieces
from bytelab.vocab.training_text import Built, TrainingText

METHOD = "longest-prefix"
MIN_SIZE = 512  # it holds each byte twice: to start a word, and to go on one
INNER = len(BYTES)  # added to a byte that goes on a word


def build(text: TrainingText, size: int) -> Built:
    marked = ([word[0], *(INNER + byte for byte in word[1:])] for word in text.words.words)
    pieces = [(symbol,) for symbol in range(2 * INNER)]
    learned = pieces + merged_pieces(zip(marked, text.words.counts.tolist(), strict=True), size - len(pieces))
    tokens = tuple(bytes(symbol % INNER for symbol in piece) for piece in learned)
    continuing = frozenset(index for index, piece in enumerate(learned) if piece[0] >= INNER)
    return Built(Vocabulary(tokens, METHOD, continuing=continuing))
