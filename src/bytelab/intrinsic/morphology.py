"""Micro F1 of a word's inner boundaries against gold ones (Uzan et al. 2024)."""

from itertools import accumulate, pairwise

import numpy as np

from bytelab.corpus.text import Text
from bytelab.intrinsic.resampling import ratio, weights
from bytelab.intrinsic.resources import Gold
from bytelab.segment.encoder import Encoder, pretokens_of
from bytelab.segment.vocabulary import Vocabulary


def _is_fair(word: bytes, cuts: list[int], vocabulary: Vocabulary) -> bool:
    """The paper's filter: the word is no token, and each of its gold pieces is one."""
    seen = pretokens_of(Text.of([word]), vocabulary).data.tobytes() if not vocabulary.lossless else word
    shift = len(seen) - len(word)  # the leading space may have become ▁, or nothing
    first, *rest = (seen[a:b] for a, b in pairwise([0, *(cut + shift for cut in cuts), len(seen)]))
    initial, inner = vocabulary.ids_by_token
    return seen not in initial and first in initial and all(piece in inner for piece in rest)


def morphology_draws(gold: Gold, encoder: Encoder, stream: int = 0) -> dict[str, np.ndarray]:
    words = [b" " + "".join(morphs).encode() for morphs in gold]
    text = Text.of(words)
    cuts = [[1 + end for end in accumulate(len(morph.encode()) for morph in morphs[:-1])] for morphs in gold]
    wanted, found = np.zeros((2, len(text.data)), bool)
    wanted[[start + cut for start, own in zip(text.offsets.tolist(), cuts, strict=False) for cut in own]] = True
    found[encoder.segment(text).starts] = True
    found[text.offsets[:-1]] = found[text.offsets[:-1] + 1] = False  # neither side of the space is inside the word
    hits, guesses, truths = (
        np.add.reduceat(f.astype(float), text.offsets[:-1]) for f in (wanted & found, found, wanted)
    )
    fair = np.array([_is_fair(word, own, encoder.vocabulary) for word, own in zip(words, cuts, strict=True)])
    w = weights(len(words), stream)
    return {
        "f1": ratio(w @ (2 * hits * fair), w @ ((guesses + truths) * fair)),
        "coverage": w @ fair / len(words),
        "f1_all_words": ratio(w @ (2 * hits), w @ (guesses + truths)),
    }
