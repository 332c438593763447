import random
from collections import Counter

import pytest
import regex
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import SHARED, TRICKY, documents, mixed_text, needs_shared

from bytelab import Encoder, UserError, build_vocabulary
from bytelab.config.pretokenizers import MAX_PRETOKEN_BYTES, PATTERNS, checked
from bytelab.corpus.text import Text
from bytelab.segment.batching import batches, between_pretokens
from bytelab.segment.pretokenize import pretokenize
from bytelab.segment.words import count_words

UNITS = [*"abAB 1.'/\n\r\t", "'s", "'LL", "re", "  ", "é", "É", "中", "ि", "ǅ", "ʰ", "ſ", "\u00a0", "\u2028", "٣", "🍵"]
AWKWARD = st.lists(st.sampled_from(UNITS), max_size=25).map("".join)


def by_regex(texts, pattern):
    return [word.encode() for text in texts for word in regex.findall(pattern, text)]


@pytest.mark.parametrize("name", PATTERNS)
@settings(max_examples=200)
@given(texts=st.lists(AWKWARD | st.text(st.characters(codec="utf-8", max_codepoint=0x52F)) | st.sampled_from(TRICKY)))
def test_the_scanner_agrees_with_the_regular_expression(name, texts):
    assert list(pretokenize(Text.of(texts), name)) == by_regex(texts, PATTERNS[name])


@pytest.mark.parametrize("name", PATTERNS)
def test_the_scanner_agrees_on_every_short_run_of_awkward_characters(name):
    rng = random.Random(0)
    texts = ["".join(rng.choices(UNITS, k=rng.randint(1, 9))) for _ in range(30_000)]
    assert list(pretokenize(Text.of(texts), name)) == by_regex(texts, PATTERNS[name])


@pytest.mark.parametrize("name", [*PATTERNS, r"\w+"])
@given(texts=st.lists(st.binary(max_size=30), max_size=4))
def test_bytes_that_are_not_utf8_are_kept_and_no_pretoken_crosses_a_document(name, texts):
    text = Text.of(texts)
    words = pretokenize(text, name)
    assert all(words) and b"".join(words) == b"".join(texts)
    assert set(text.offsets) <= set(words.offsets)


def test_any_expression_serves_and_what_it_does_not_match_is_kept():
    assert list(pretokenize(Text.of(["é1, 22"]), checked(r"\d"))) == ["é".encode(), b"1", b", ", b"2", b"2"]


@pytest.mark.parametrize(("given", "message"), [("gpt-4o", "Did you mean 'gpt4o'"), ("(a", "regular expression")])
def test_a_wrong_pretokenizer_is_refused(given, message):
    with pytest.raises(UserError, match=message):
        checked(given)


@pytest.mark.parametrize("unit", ["a", "中", "🍵", " "])
def test_a_huge_pretoken_is_cut_between_characters(unit):
    words = list(pretokenize(Text.of([unit * 300_000])))
    assert "".join(word.decode() for word in words) == unit * 300_000
    assert MAX_PRETOKEN_BYTES - 4 < max(map(len, words)) <= MAX_PRETOKEN_BYTES


@pytest.mark.parametrize("name", [*PATTERNS, r"\S+\s*"])
def test_streaming_in_batches_changes_no_pretoken(name):
    texts = [text.replace(". ", ".  \n\n\u00a0 ", 2).encode() for text in documents(20, words=800)]
    texts += [mixed_text(random.Random(0), 3000).encode(), "中文，".encode() * 3000]
    blocks = ([text[at : at + 50] for at in range(0, len(text), 50)] for text in texts)
    streamed = list(batches(blocks, 300, between_pretokens(name)))
    assert any(continues for _, continues in streamed)
    assert [w for text, _ in streamed for w in pretokenize(text, name)] == list(pretokenize(Text.of(texts), name))


@needs_shared
def test_gpt4os_pattern_lets_hindi_keep_its_vowel_signs():
    hindi = [(SHARED / "parallel/hin.txt").read_bytes()]
    vocabularies = {name: build_vocabulary(hindi, "bpe", 4096, name) for name in ("gpt2", "gpt4o")}
    reached = {name: len(hindi[0]) / len(Encoder(each).encode(hindi)[0]) for name, each in vocabularies.items()}
    assert reached["gpt2"] < 4 and reached["gpt4o"] >= 8.8


def test_counting_agrees_with_a_dictionary_while_the_table_grows():
    words = [f"{'long-prefix' * (n % 3)}{n % 9973}".encode() + b"\0" * (n % 2) for n in range(60_000)]
    counted = count_words([Text.of(words[:100]), Text.of(words[100:])])
    assert dict(zip(counted.words, counted.counts.tolist(), strict=True)) == Counter(words)
