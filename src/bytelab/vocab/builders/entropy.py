"""Merges that even out the information per token, after TEVR (Krabbenhöft and Barth, arXiv 2206.12693).

Each merge takes the most frequent pair, counting only places where one of its two tokens has under half the
mean surprisal per token. A token's surprisal is summed over its bytes and averaged over its word's occurrences.
"""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np

from bytelab.corpus.text import Text
from bytelab.segment.vocabulary import BYTES, Vocabulary
from bytelab.segment.words import WordTable
from bytelab.vocab.training_text import Built, TrainingText

METHOD = "merges"
UNSPACED_BYTES = 2_000_000
NEEDS_ENTROPIES = True
LOW_SHARE = 0.5
DRIFT = 1.05  # the mean is brought up to date once it has grown by this factor
Pair = tuple[int, int]


def _trigrams(batch: Text) -> np.ndarray:
    padded = np.concatenate([[0, 0], batch.data]).astype(np.int64)
    return padded[:-2] << 16 | padded[1:-1] << 8 | padded[2:]


def _counted_surprisals(text: TrainingText) -> Iterator[np.ndarray]:
    """Outside the workflow there is no trained model, so use byte trigrams, smoothed towards bigrams."""
    counts = np.zeros(1 << 24, np.float32)
    for batch in text.batches():
        np.add.at(counts, _trigrams(batch), np.float32(1))
    table = counts.reshape(256, 256, 256)
    bigrams = table.sum(0) + 0.01
    smoothed = table + 4 * bigrams / bigrams.sum(-1, keepdims=True)
    bits = -np.log2(smoothed / smoothed.sum(-1, keepdims=True)).ravel()
    return (bits[_trigrams(batch)] for batch in text.batches())


def _mean_surprisals(text: TrainingText) -> np.ndarray:
    """For each byte of each distinct word."""
    words, table = text.words.words, WordTable()
    table.number(words)
    sums, position = np.zeros(len(words.data)), 0
    counted = _counted_surprisals(text) if text.surprisals is None else iter(())
    for pretokens in text.pretokens():
        size = len(pretokens.data)
        bits = next(counted) if text.surprisals is None else text.surprisals[position : position + size]
        shifts = words.offsets[table.number(pretokens)] - pretokens.offsets[:-1]
        sums += np.bincount(np.arange(size) + np.repeat(shifts, np.diff(pretokens.offsets)), bits, len(sums))
        position += size
    return sums / np.repeat(text.words.counts, np.diff(words.offsets))


class _Words:
    """All distinct words as one linked list of tokens, and the count of each pair where it may merge."""

    def __init__(self, text: TrainingText) -> None:
        words, size = text.words.words, len(text.words.words.data)
        following, preceding = np.arange(size) + 1, np.arange(size) - 1
        following[words.offsets[1:] - 1] = preceding[words.offsets[:-1]] = -1
        weights, bits = np.repeat(text.words.counts, np.diff(words.offsets)), _mean_surprisals(text)
        self.total_bits, self.total_tokens = float(weights @ bits), int(weights.sum())
        self.token, self.bits, self.weight = words.data.tolist(), bits.tolist(), weights.tolist()
        self.following, self.preceding = following.tolist(), preceding.tolist()
        self.recount(LOW_SHARE * self.mean)

    @property
    def mean(self) -> float:
        return self.total_bits / self.total_tokens

    def recount(self, threshold: float) -> None:
        self.threshold = threshold
        self.counts: Counter[Pair] = Counter()
        self.places: defaultdict[Pair, set[int]] = defaultdict(set)
        for at, token in enumerate(self.token):
            if token >= 0:
                self._count(at, 1)
        self.heap = sorted((-count, pair) for pair, count in self.counts.items())

    def _count(self, at: int, sign: int) -> Pair | None:
        if at < 0 or (right := self.following[at]) < 0:
            return None
        pair = self.token[at], self.token[right]
        self.places[pair].add(at)
        if min(self.bits[at], self.bits[right]) < self.threshold:
            self.counts[pair] += sign * self.weight[at]
        return pair

    def most_frequent(self) -> Pair | None:
        while self.heap:
            count, pair = heapq.heappop(self.heap)
            if count and -count == self.counts[pair]:
                return pair
        return None

    def merge(self, pair: Pair, result: int) -> None:
        touched = set()
        for at in sorted(self.places[pair]):
            right = self.following[at]
            if right < 0 or (self.token[at], self.token[right]) != pair:
                continue
            touched |= {self._count(place, -1) for place in (self.preceding[at], at, right)}
            self.token[at], self.token[right] = result, -1
            self.bits[at] += self.bits[right]
            self.following[at] = self.following[right]
            if self.following[at] >= 0:
                self.preceding[self.following[at]] = at
            self.total_tokens -= self.weight[at]
            touched |= {self._count(place, 1) for place in (self.preceding[at], at)}
        for changed in filter(None, touched):
            heapq.heappush(self.heap, (-self.counts[changed], changed))


def build(text: TrainingText, size: int) -> Built:
    words, merges = _Words(text), []
    tokens, ids = list(BYTES), {token: index for index, token in enumerate(BYTES)}
    while len(tokens) < size:
        if LOW_SHARE * words.mean > DRIFT * words.threshold:
            words.recount(LOW_SHARE * words.mean)
        if (pair := words.most_frequent()) is None:
            if words.threshold == np.inf:
                break
            words.recount(np.inf)  # no low token has a neighbour left, so go on as BPE
            continue
        token = tokens[pair[0]] + tokens[pair[1]]
        if ids.setdefault(token, len(tokens)) == len(tokens):
            tokens.append(token)
        merges.append(pair)
        words.merge(pair, ids[token])
    return Built(Vocabulary(tuple(tokens), METHOD, tuple(merges)))
