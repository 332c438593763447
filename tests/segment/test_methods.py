"""Each compiled method beside a slow, obvious twin."""

import random
from collections import Counter
from functools import cache
from itertools import combinations, pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import TRICKY, documents

from bytelab import Encoder, UserError, Vocabulary, build_vocabulary
from bytelab.segment import cache as cache_module
from bytelab.segment import encoder as encoder_module
from bytelab.segment.vocabulary import BYTES


def all_splits(word, fits):
    for count in range(len(word)):
        for cuts in combinations(range(1, len(word)), count):
            spans = list(pairwise([0, *cuts, len(word)]))
            if all(fits(*span) for span in spans):
                yield spans


def longest_token(start, end, fits):
    if start == end:
        return []
    spans = [(a, b) for a in range(start, end) for b in range(a + 1, end + 1) if fits(a, b)]
    a, b = max(spans, key=lambda span: (span[1] - span[0], -span[0]))
    return [*longest_token(start, a, fits), (a, b), *longest_token(b, end, fits)]


def lengths(spans):
    return [end - start for start, end in spans]


TWINS = {
    "longest-prefix": lambda word, fits: max(all_splits(word, fits), key=lengths),
    "longest-suffix": lambda word, fits: max(all_splits(word, fits), key=lambda spans: lengths(spans)[::-1]),
    "longest-token": lambda word, fits: longest_token(0, len(word), fits),
    "least-tokens": lambda word, fits: max(all_splits(word, fits), key=lambda spans: (-len(spans), lengths(spans))),
    "least-tokens-right": lambda word, fits: max(
        all_splits(word, fits), key=lambda spans: (-len(spans), lengths(spans)[::-1])
    ),
}
TOKENS = st.lists(st.text("ab", min_size=2, max_size=5).map(str.encode), unique=True, max_size=12)
WORDS = st.text("ab", min_size=1, max_size=10).map(str.encode)


@pytest.mark.parametrize("method", TWINS)
@given(first=TOKENS, inner=st.none() | TOKENS, word=WORDS)
def test_a_method_follows_its_rule_and_keeps_continuing_pieces_apart(method, first, inner, word):
    initial, rest = (*BYTES, *first), () if inner is None else (*BYTES, *inner)
    continuing = frozenset(range(len(initial), len(initial) + len(rest))) if rest else None
    spans = TWINS[method](word, lambda a, b: word[a:b] in (rest if a and rest else initial))
    assert Encoder(Vocabulary(initial + rest, method, continuing=continuing)).pieces(word) == [
        word[a:b] for a, b in spans
    ]


@given(TOKENS, WORDS, st.integers(0, 99))
def test_likelihood_finds_the_most_probable_split(tokens, word, seed):
    scores = dict(zip((*BYTES, *tokens), -5 * np.random.default_rng(seed).random(300), strict=False))
    best = max(sum(scores[word[a:b]] for a, b in spans) for spans in all_splits(word, lambda a, b: word[a:b] in scores))
    pieces = Encoder(Vocabulary(tuple(scores), "likelihood", scores=tuple(scores.values()))).pieces(word)
    assert sum(map(scores.get, pieces)) == pytest.approx(best)


def test_sampling_draws_each_split_by_its_likelihood():
    scores = dict(zip((*BYTES, b"ab", b"ba", b"aba"), -9 * np.random.default_rng(0).random(259), strict=True))
    word, encoder = b"abab", Encoder(Vocabulary(tuple(scores), "likelihood", scores=tuple(scores.values())), "sampling")
    splits = [tuple(word[a:b] for a, b in spans) for spans in all_splits(word, lambda a, b: word[a:b] in scores)]
    weights = np.exp([0.2 * sum(map(scores.get, split)) for split in splits])
    drawn = Counter(tuple(encoder.vocabulary.tokens[i] for i in ids) for ids in encoder.encode([word] * 20_000))
    assert [drawn[split] / 20_000 for split in splits] == pytest.approx(weights / weights.sum(), abs=0.012)


def test_the_two_rules_for_ties_split_walking_differently():
    tied = Vocabulary.from_tokens([b"wal", b"walk", b"king", b"ing"])
    assert Encoder(tied, "least-tokens").pieces("walking") == [b"walk", b"ing"]
    assert Encoder(tied, "least-tokens-right").pieces("walking") == [b"wal", b"king"]


@cache
def vocabulary(builder):
    return build_vocabulary(documents(), builder, 600)


def slow_merges(word, rng=None):
    bpe, pieces = vocabulary("bpe"), [bytes([byte]) for byte in word]
    ranks = {(bpe.tokens[a], bpe.tokens[b]): rank for rank, (a, b) in enumerate(bpe.merges)}
    while found := [
        (ranks[p], at) for at, p in enumerate(pairwise(pieces)) if p in ranks and not (rng and rng.random() < 0.1)
    ]:
        at = min(found)[1]
        pieces[at : at + 2] = [pieces[at] + pieces[at + 1]]
    return pieces


def test_merges_apply_in_learned_order():
    encoder = Encoder(vocabulary("bpe"))
    for word in documents(5, seed=100)[0].replace(".", "").encode().split():
        assert encoder.pieces(b" " + word) == slow_merges(b" " + word)


def test_dropout_is_seeded_fresh_at_each_occurrence_and_as_frequent_as_its_twin():
    word, rng = max(vocabulary("bpe").tokens, key=len), random.Random(0)
    first, again, other = (Encoder(vocabulary("bpe"), "dropout", seed=s).encode([word] * 5000) for s in (1, 1, 2))
    assert list(map(len, first)) == list(map(len, again)) != list(map(len, other))
    expected = np.mean([len(slow_merges(word, rng)) for _ in range(1500)])
    assert expected > 1.1
    assert np.mean(list(map(len, first))) == pytest.approx(expected, rel=0.06)


@pytest.mark.parametrize("builder", ["bpe", "unigram", "wordpiece", "sage", "superbpe", "greedtok", "entropy"])
@given(text=st.sampled_from([*TRICKY, "", "ab" * 2000]).map(str.encode) | st.binary() | st.text().map(str.encode))
def test_under_every_method_the_pieces_join_to_the_input(builder, text):
    for method in vocabulary(builder).methods:
        encoder = encoder_for(builder, method)
        assert b"".join(encoder.pieces(text)) == text
        assert b"".join(encoder.vocabulary.tokens[i] for i in encoder.encode([text])[0]) == text


@cache
def encoder_for(builder, method):
    return Encoder(vocabulary(builder), method)


@pytest.mark.parametrize("method", ["merges", "dropout"])
def test_threads_batches_and_a_full_cache_change_nothing(method, monkeypatch):
    texts = [*documents(30, words=300), "", "x"]
    whole = Encoder(vocabulary("bpe"), method).encode(texts)
    monkeypatch.setattr(encoder_module, "BATCH_BYTES", 400)
    monkeypatch.setattr(cache_module, "MAX_CACHED_WORDS", 50)
    streamed = Encoder(vocabulary("bpe"), method, threads=3).encode(texts)
    assert [ids.tolist() for ids in streamed] == [ids.tolist() for ids in whole]


def test_an_unsupported_method_is_refused_with_the_supported_ones():
    with pytest.raises(UserError, match=r"needs merges.*least-tokens-right, likelihood"):
        Encoder(vocabulary("unigram"), "merges")
