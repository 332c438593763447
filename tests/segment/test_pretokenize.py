from collections import Counter

import pytest
import regex
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import TRICKY, documents

from bytelab.corpus.text import Text
from bytelab.segment.pretokenize import MAX_PRETOKEN_BYTES, PATTERNS, batches, pretokenize
from bytelab.segment.words import count_words

AWKWARD = st.lists(
    st.sampled_from([*"ab 1.'\n\t", "'s", "'ll", "re", "  ", "é", "中", "\u00a0", "\u2028", "٣", "🍵"]), max_size=25
)


@pytest.mark.parametrize("name", PATTERNS)
@settings(max_examples=400)
@given(texts=st.lists(AWKWARD.map("".join) | st.text(max_size=20) | st.sampled_from(TRICKY), max_size=3))
def test_the_scanner_agrees_with_the_regular_expression(name, texts):
    expected = [word.encode() for text in texts for word in regex.findall(PATTERNS[name], text)]
    assert list(pretokenize(Text.of(texts), name)) == expected


@pytest.mark.parametrize("unit", ["a", "中", "🍵", " "])
def test_a_huge_pretoken_is_cut_between_characters(unit):
    words = list(pretokenize(Text.of([unit * 300_000])))
    assert "".join(word.decode() for word in words) == unit * 300_000
    assert MAX_PRETOKEN_BYTES - 4 < max(map(len, words)) <= MAX_PRETOKEN_BYTES


@pytest.mark.parametrize("name", PATTERNS)
def test_streaming_in_batches_changes_no_pretoken(name):
    texts = [text.replace(". ", ".  \n\n\u00a0 ", 2).encode() for text in documents(20, words=200)]
    blocks = ([text[at : at + 50] for at in range(0, len(text), 50)] for text in texts)
    streamed = list(batches(blocks, 300))
    assert any(continues for _, continues in streamed)
    assert [w for text, _ in streamed for w in pretokenize(text, name)] == list(pretokenize(Text.of(texts), name))


def test_counting_agrees_with_a_dictionary_while_the_table_grows():
    words = [f"{'long-prefix' * (n % 3)}{n % 9973}".encode() + b"\0" * (n % 2) for n in range(60_000)]
    counted = count_words([Text.of(words[:100]), Text.of(words[100:])])
    assert dict(zip(counted.words, counted.counts.tolist(), strict=True)) == Counter(words)
