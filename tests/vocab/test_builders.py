import math
import re
from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
import regex
import tokenizers
from hypothesis import given
from hypothesis import strategies as st
from samples import documents

from bytelab import Encoder, UserError, Vocabulary, build_vocabulary
from bytelab.config.parts import builder_part
from bytelab.config.pretokenizers import PATTERNS
from bytelab.corpus.text import Text
from bytelab.vocab import building
from bytelab.vocab.builders import entropy, greedtok, parity_bpe, sage
from bytelab.vocab.skipgram import DIMENSIONS, WINDOW, train_embeddings
from bytelab.vocab.training_text import TrainingText

BUILDERS = ["bpe", "wordpiece", "unigram", "sage", "superbpe", "greedtok", "entropy", "optimal"]


def count(vocabulary, texts):
    return sum(map(len, Encoder(vocabulary).encode(texts)))


@pytest.mark.parametrize("builder", BUILDERS)
def test_a_builder_fills_its_size_holds_every_byte_compresses_and_repeats(builder):
    texts = documents(60)
    vocabulary = build_vocabulary(texts, builder, 600)
    assert len(vocabulary) == 600
    assert vocabulary.tokens[:256] == tuple(bytes([value]) for value in range(256))
    assert count(vocabulary, texts) < 0.6 * sum(map(len, texts))
    assert build_vocabulary(texts, builder, 600) == vocabulary


@pytest.mark.parametrize("builder", BUILDERS)
def test_a_size_that_the_text_cannot_fill_names_the_largest_that_it_can(builder):
    with pytest.raises(UserError, match="the largest is") as refusal:
        build_vocabulary(documents(2), builder, 50_000)
    largest = int(re.search(r"largest is (\d+)", str(refusal.value))[1])
    assert len(build_vocabulary(documents(2), builder, largest)) == largest


@pytest.mark.parametrize("builder", ["bpe", "unigram"])
def test_all_of_a_book_on_one_line_counts(builder):
    line = " ".join(documents(50)) + " zyzzyva" * 500
    assert b" zyzzyva" in build_vocabulary([line], builder, 400).tokens


def test_bpe_compresses_as_hugging_faces_does():
    theirs = tokenizers.ByteLevelBPETokenizer()
    theirs.train_from_iterator(documents(), vocab_size=500, min_frequency=0, show_progress=False)
    expected = sum(len(encoding.ids) for encoding in theirs.encode_batch(documents()))
    assert count(build_vocabulary(documents(), "bpe", 500), documents()) == pytest.approx(expected, rel=0.003)


def test_unigram_holds_a_frequent_word_that_is_part_of_no_other():
    assert b" because" in build_vocabulary([*documents(), " because" * 900], "unigram", 400).tokens


def test_only_superbpes_later_merges_cross_spaces():
    tokens = build_vocabulary(documents(), "superbpe", 856).tokens
    crossing = [index for index, token in enumerate(tokens) if b" " in token[1:]]
    assert min(crossing) >= 556


def test_characters_splits_into_characters():
    assert Encoder(build_vocabulary(["né 中"], "characters", 300)).pieces("é中ñ") == [
        "é".encode(),
        "中".encode(),
        b"\xc3",
        b"\xb1",
    ]


@pytest.mark.parametrize("builder", BUILDERS)
def test_no_token_crosses_the_pretokenizer_that_a_builder_is_given(builder):
    vocabulary = build_vocabulary(documents(40), builder, 560, "[^a]+")
    assert {token for token in vocabulary.tokens if b"a" in token} == {b"a"}
    assert any(b" " in token[1:] for token in vocabulary.tokens)


def test_text_without_spaces_is_sampled_and_the_builder_says_so(monkeypatch):
    monkeypatch.setattr(building, "UNSPACED_BYTES", 20_000)
    dna = Text.of(["".join(np.random.default_rng(0).choice(list("ACGT"), 200_000))])
    built = building.run_builder(builder_part("bpe"), TrainingText(lambda: [dna]), 300)
    assert (
        built.facts["learned_bytes"] == pytest.approx(20_000, rel=0.2)
        and "a sample: 0.02 of its 0.2 MB" in built.notes[0]
    )
    assert not building.run_builder(builder_part("bpe"), TrainingText(lambda: [Text.of(documents(900))]), 300).notes


def slow_parity_bpe(own, parallel, wanted):
    def merged(word, pair, token):
        for at in range(len(word) - 1):
            if word[at : at + 2] == pair:
                return (*word[:at], token, *merged(word[at + 2 :], pair, token))
        return word

    texts, merges = [[tuple(word) for word in words] for words in (*own, *parallel)], []
    while len(merges) < wanted:
        pairs = [Counter(pair for word in words for pair in pairwise(word)) for words in texts[: len(own)]]
        if not any(pairs):
            break
        _, worst = min((-sum(map(len, texts[len(own) + n])), n) for n in range(len(own)) if pairs[n])
        merges.append(min(pairs[worst], key=lambda pair: (-pairs[worst][pair], pair)))
        texts = [[merged(word, merges[-1], 255 + len(merges)) for word in words] for words in texts]
    return tuple(merges)


SOME_WORDS = st.lists(st.text("abc", min_size=1, max_size=8).map(str.encode), min_size=1, max_size=10)


@given(st.lists(st.tuples(SOME_WORDS, SOME_WORDS), min_size=2, max_size=3), st.integers(1, 25))
def test_parity_bpe_agrees_with_its_definition(languages, wanted):
    sides = tuple((TrainingText(lambda own=own: [Text.of(own)]), Text.of(parallel)) for own, parallel in languages)
    built = parity_bpe.build(TrainingText(list, languages=sides), 256 + wanted)
    assert built.vocabulary.merges == slow_parity_bpe(*zip(*languages, strict=True), wanted)


def slow_greedtok(counts, wanted):
    def place(word, joined, token):
        joined, at = set(joined), 0
        while (at := word.find(token, at)) >= 0:
            fits = at not in joined and at + len(token) not in joined
            joined |= set(range(at + 1, at + len(token))) if fits else set()
            at += len(token) if fits else 1
        return joined

    words, chosen = {word: set() for word in sorted(counts)}, []
    candidates = dict.fromkeys(w[a:b] for w in words for a in range(len(w)) for b in range(a + 2, len(w) + 1))
    while len(chosen) < wanted:
        gains = {t: sum(counts[w] * (len(place(w, j, t)) - len(j)) for w, j in words.items()) for t in candidates}
        if not any(gains.values()):
            break
        chosen.append(max(gains, key=gains.get))
        words = {word: place(word, joined, chosen[-1]) for word, joined in words.items()}
    return chosen, words


@given(st.lists(st.text("abc", min_size=1, max_size=9).map(str.encode), min_size=1, max_size=14), st.integers(1, 8))
def test_greedtok_agrees_with_its_definition_in_building_and_in_splitting(words, wanted):
    expected, joined = slow_greedtok(Counter(words), wanted)
    vocabulary = greedtok.build(TrainingText(lambda: [Text.of(words)]), 256 + wanted).vocabulary
    assert list(vocabulary.tokens[256:]) == expected
    for word in words:
        cuts = [at for at in range(len(word) + 1) if at not in joined[word]]
        assert Encoder(vocabulary).pieces(word) == [word[a:b] for a, b in pairwise(cuts)]


def test_sages_scores_are_the_rise_in_loss_from_splitting_everything_again():
    texts = [*documents(4, words=30), "ab", "x"]
    vocabulary, rng = build_vocabulary(texts, "bpe", 320), np.random.default_rng(0)
    targets, contexts = rng.normal(0, 0.3, (2, len(vocabulary), DIMENSIONS)).astype(np.float32)
    pair_losses = np.logaddexp(0, -targets.astype(float) @ contexts.T)
    alive = np.arange(len(vocabulary)) % 7 != 0
    alive[:256] = True

    def loss(without):
        ids = {token: index for index, token in enumerate(vocabulary.tokens) if alive[index] and index != without}
        total = 0
        for text in texts:
            split = []
            for word in map(str.encode, regex.findall(PATTERNS["gpt2"], text)):
                while word:
                    token = max((word[:end] for end in range(1, len(word) + 1) if word[:end] in ids), key=len)
                    split, word = [*split, ids[token]], word[len(token) :]
            total += sum(
                pair_losses[a, b] for i, a in enumerate(split) for j, b in enumerate(split) if 0 < abs(i - j) <= WINDOW
            )
        return total

    expected = np.array([loss(token) for token in range(256, len(vocabulary))]) - loss(None)
    assert np.count_nonzero(expected) > 30
    scores = sage.ablation_scores(sage.corpus_of(Text.of(texts), vocabulary), alive, targets, contexts, threads=2)
    assert scores[256:] == pytest.approx(expected, abs=1e-3)


def test_skipgram_learns_which_tokens_keep_company():
    rng = np.random.default_rng(0)
    ids = (rng.integers(0, 5, (200, 50)) + 5 * (np.arange(200) % 2)[:, None]).astype(np.int32)
    targets, contexts = train_embeddings(ids.ravel(), np.arange(0, ids.size + 1, 50), 10)
    scores = targets @ contexts.T
    assert scores[:5, :5].min() > scores[:5, 5:].max() + 1


def test_the_entropy_builder_passes_over_a_frequent_pair_that_is_already_surprising():
    words = [b"ab"] * 30 + [b"cd"] * 10
    bits = np.array([5.0, 5.0] * 30 + [5.0, 0.1] * 10)
    built = entropy.build(TrainingText(lambda: [Text.of(words)], bits), 258)
    assert built.vocabulary.tokens[256:] == (b"cd", b"ab")
    assert math.isclose(count(built.vocabulary, words), 40)


def test_a_vocabulary_from_tokens_gets_the_bytes_and_no_repeats():
    assert Vocabulary.from_tokens([b"ab", b"a", b"ab"]).tokens[255:] == (b"\xff", b"ab")
