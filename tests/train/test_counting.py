import random
from collections import Counter, defaultdict
from itertools import islice

import numpy as np
import pytest
from samples import built, corpus_of, small_run

from bytelab.config.specs import CountingSpec
from bytelab.train.counting import discounts, probabilities_by_order


def slow_kneser_ney(inputs, targets, context, target):
    """Chen and Goodman's recursion over dictionaries. `context` has the nearest symbol first."""

    def grams(length):
        return [(tuple(inputs[(i - back) % len(inputs)] for back in range(length)), t) for i, t in enumerate(targets)]

    probability = 1 / 256
    for length in range(len(context) + 1):
        is_highest = length == len(context)
        counts = Counter(grams(length) if is_highest else ((c[:-1], t) for c, t in set(grams(length + 1))))
        taken, following = discounts(np.array(list(counts.values()))), defaultdict(int)
        following.update({t: count for (c, t), count in counts.items() if c == tuple(context[:length])})
        if total := sum(following.values()):
            left = sum(taken[min(count, 3)] for count in following.values())
            probability = (following[target] - taken[min(following[target], 3)] + left * probability) / total
    return probability


def arrays(symbols):
    return {"inputs": np.array([256, *symbols[:-1]]), "targets": np.array(symbols)}


@pytest.mark.parametrize("seed", range(4))
def test_it_agrees_with_the_recursion_and_its_context_ends_with_the_window(seed):
    rng = random.Random(seed)
    train, queries = (
        arrays(rng.choices(alphabet, k=size)) for alphabet, size in ((b"aaabbc\xff", 300), (b"aabcz", 24))
    )
    reach = np.arange(24) % 8 + 1
    for order, found in enumerate(islice(probabilities_by_order(train, queries, reach), 5)):
        contexts = [queries["inputs"][i::-1][: min(order, reach[i])].tolist() for i in range(24)]
        expected = [slow_kneser_ney(*train.values(), c, t) for c, t in zip(contexts, queries["targets"], strict=True)]
        assert found == pytest.approx(expected)


def test_the_probabilities_of_all_bytes_sum_to_one():
    train = arrays(random.Random(0).choices(b"aab c", k=500))
    queries = {"inputs": np.tile(list(b"z ab"), 256), "targets": np.repeat(np.arange(256), 4)}
    for found in islice(probabilities_by_order(train, queries, np.tile([1, 2, 3, 4], 256)), 6):
        assert found.reshape(256, 4).sum(0) == pytest.approx(1)


def test_the_discounts_are_chen_and_goodmans():
    counts = np.repeat([1, 2, 3, 4, 9], [100, 40, 20, 10, 50])
    y = 100 / (100 + 2 * 40)
    assert discounts(counts) == pytest.approx([0, 1 - 2 * y * 0.4, 2 - 3 * y * 0.5, 3 - 4 * y * 0.5])


def test_it_finds_the_order_and_entropy_of_a_known_source_on_the_text_that_a_run_is_tested_on(tmp_path, store):
    rng, texts = np.random.default_rng(0), []
    for _ in range(200):  # each letter is one of two, given the one before last
        letters = [0, 1]
        for step in rng.integers(2, size=600):
            letters.append((letters[-2] + step) % 8)
        texts.append("".join("abcdefgh"[letter] for letter in letters))
    corpus = corpus_of(tmp_path, texts)
    record = built(CountingSpec(corpus, 80_000, 4, 200, 2000, 0), store)
    assert record["order"] in (3, 4)
    assert record["bytes"] == 80_000
    assert 0.99 < record["bpb"] < 1.03
    assert record["documents"]["bytes"] == built(small_run(corpus, eval_bytes=2000), store)["documents"]["bytes"]
