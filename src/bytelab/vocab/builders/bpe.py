"""Byte-pair encoding (Sennrich et al. 2016): merge the most frequent pair, again and again."""

from collections.abc import Iterable
from itertools import pairwise

from bytelab.segment.vocabulary import BYTES, Vocabulary
from bytelab.vocab.spm import Symbols, merged_pieces
from bytelab.vocab.training_text import Built, TrainingText

METHOD = "merges"


def extend(vocabulary: Vocabulary, pieces: Iterable[Symbols]) -> Vocabulary:
    """Add a merge for each piece. SentencePiece does not keep the pairs, so replay the earlier merges to find them."""
    tokens, merges = list(vocabulary.tokens), list(vocabulary.merges or ())
    ids = {token: index for index, token in enumerate(tokens)}
    results: dict[tuple[int, int], int] = {}
    for piece in pieces:
        token = b"".join(tokens[symbol] for symbol in piece)
        if token in ids:
            continue
        symbols = list(piece)
        while len(symbols) > 2:
            known = [(results[pair], at) for at, pair in enumerate(pairwise(symbols)) if pair in results]
            if not known:
                cuts = ((token[:cut], token[cut:]) for cut in range(1, len(token)))
                symbols = next([ids[left], ids[right]] for left, right in cuts if left in ids and right in ids)
                break
            result, at = min(known)
            symbols[at : at + 2] = [result]
        merges.append((symbols[0], symbols[1]))
        results[merges[-1]] = ids[token] = len(tokens)
        tokens.append(token)
    return Vocabulary(tuple(tokens), METHOD, tuple(merges), pretokenizer=vocabulary.pretokenizer)


def build(text: TrainingText, size: int) -> Built:
    words = zip(text.words.words, text.words.counts.tolist(), strict=True)
    return Built(
        extend(Vocabulary(BYTES, METHOD, pretokenizer=text.pretokenizer), merged_pieces(words, size - len(BYTES)))
    )
