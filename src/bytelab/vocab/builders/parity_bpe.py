"""Parity-aware BPE (Foroutan et al., arXiv 2508.04796).

Each merge goes to the language that now needs the most tokens for a parallel text, and is the most frequent pair in
that language's own text. On a tie the earlier language wins, and the pair of the lower ids.
"""

import heapq

import numpy as np

from bytelab.corpus.text import Text
from bytelab.segment.jit import kernel
from bytelab.segment.pretokenize import pretokenize
from bytelab.segment.vocabulary import BYTES, Vocabulary
from bytelab.segment.words import count_words
from bytelab.vocab.training_text import Built, TrainingText

METHOD = "merges"
NEEDS_PARALLEL = True
UNSPACED_BYTES = 4_000_000
_ID_BITS, _TEXT_BITS = 21, 16
_GONE = -1


@kernel
def _merges(
    token: np.ndarray, bounds: np.ndarray, weight: np.ndarray, text: np.ndarray, languages: int, wanted: int
) -> np.ndarray:
    """All distinct words lie end to end, as a linked list of tokens. `text` says for each byte which text its word is
    from: first each language's own, then each one's parallel text. A key is a pair of ids and a text."""
    size = len(token)
    following, preceding = np.arange(1, size + 1), np.arange(-1, size - 1)
    following[bounds[1:] - 1] = preceding[bounds[:-1]] = _GONE
    parallel_tokens = np.bincount(text, weight, 2 * languages)[languages:]
    counts, last_place = {0: 0}, {0: 0}
    places = [(0, _GONE)]  # chains of where a key has stood: a place, and the entry before
    heaps = [[(0, 0)] for _ in range(languages)]  # of counts negated and pairs; an entry may be out of date

    def count(at: int, sign: int) -> None:
        if at == _GONE or following[at] == _GONE:
            return
        pair = token[at] << _ID_BITS | token[following[at]]
        key = pair << _TEXT_BITS | text[at]
        counts[key] = counts.get(key, 0) + sign * weight[at]
        if sign > 0:
            places.append((at, last_place.get(key, 0)))
            last_place[key] = len(places) - 1
            if text[at] < languages:
                heapq.heappush(heaps[text[at]], (-counts[key], pair))

    for at in range(size):
        count(at, 1)
    merges, done = np.empty((wanted, 2), np.int64), 0
    while done < wanted and parallel_tokens.max() >= 0:
        language = int(parallel_tokens.argmax())
        queued, pair = heapq.heappop(heaps[language])
        if not queued:
            parallel_tokens[language] = -np.inf  # its text has no pair left
            continue
        now = counts[pair << _TEXT_BITS | language]
        if now != -queued:
            if 0 < now < -queued:
                heapq.heappush(heaps[language], (-now, pair))
            continue
        left, right, found = pair >> _ID_BITS, pair & (1 << _ID_BITS) - 1, [0][:0]
        for own in range(2 * languages):
            entry = last_place.get(pair << _TEXT_BITS | own, 0)
            while entry > 0:
                found.append(places[entry][0])
                entry = places[entry][1]
        for at in sorted(found):
            second = following[at]
            if token[at] != left or second == _GONE or token[second] != right:
                continue
            for place in (preceding[at], at, second):
                count(place, -1)
            token[at], token[second], following[at] = 256 + done, _GONE, following[second]
            if following[at] != _GONE:
                preceding[following[at]] = at
            for place in (preceding[at], at):
                count(place, 1)
            if text[at] >= languages:
                parallel_tokens[text[at] - languages] -= weight[at]
        merges[done, 0], merges[done, 1] = left, right
        done += 1
    return merges[:done]


def build(text: TrainingText, size: int) -> Built:
    counted = [own.words for own, _ in text.languages]
    counted += [count_words([pretokenize(parallel, text.pretokenizer)]) for _, parallel in text.languages]
    words = Text.of(word for each in counted for word in each.words)
    weight = np.repeat(np.concatenate([each.counts for each in counted]), np.diff(words.offsets))
    source = np.repeat(np.arange(len(counted)), [len(each.words.data) for each in counted])
    merges = _merges(words.data.astype(np.int64), words.offsets, weight, source, len(text.languages), size - len(BYTES))
    tokens = list(BYTES)
    for left, right in merges.tolist():
        tokens.append(tokens[left] + tokens[right])
    return Built(Vocabulary(tuple(tokens), METHOD, tuple(map(tuple, merges.tolist()))))
