import copy
import random
from collections import Counter
from itertools import combinations

import numpy as np
import pytest
from samples import ROOT, documents

from bytelab import Encoder, build_vocabulary
from bytelab.corpus.text import Text
from bytelab.vocab import checker, exact, lattice
from bytelab.vocab.annealing import Annealer
from bytelab.vocab.builders import optimal
from bytelab.vocab.builders.greedtok import greedy_cover
from bytelab.vocab.certify import certify
from bytelab.vocab.relaxation import SCALE, Relaxation
from bytelab.vocab.training_text import TrainingText


def random_words(seed, distinct=10, longest=5):
    rng = random.Random(seed)
    words = ["".join(rng.choices("abc", k=rng.randint(2, longest))).encode() for _ in range(distinct)]
    return [word for word in words for _ in range(rng.randint(1, 4))]


def text_of(words):
    return TrainingText(lambda: [Text.of(words)])


def least_tokens(words, tokens):
    total = 0
    for word, count in Counter(words).items():
        best = list(range(len(word) + 1))
        for end in range(1, len(word) + 1):
            best[end] = 1 + min(best[start] for start in range(end) if start == end - 1 or word[start:end] in tokens)
        total += count * best[-1]
    return total


def brute_force(words, budget):
    candidates = {word[a:b] for word in words for a in range(len(word)) for b in range(a + 2, len(word) + 1)}
    return min(least_tokens(words, set(tokens)) for tokens in combinations(candidates, budget))


@pytest.mark.parametrize("seed", range(25))
def test_the_bound_never_passes_the_optimum_and_the_builder_reaches_it(seed):
    words, budget = random_words(seed), 1 + seed % 3
    best, built = brute_force(words, budget), optimal.build(text_of(words), 256 + budget)
    assert built.facts["lower_bound"] <= best == built.facts["tokens"]
    assert least_tokens(words, set(built.vocabulary.tokens)) == best
    assert built.facts["proved_optimal"] == (built.facts["lower_bound"] == best)


@pytest.mark.parametrize("seed", range(8))
def test_the_bound_converges_to_the_value_of_the_linear_program(seed):
    graph, budget = lattice.build_lattice(text_of(random_words(seed, 40, 8)).words), 4 + seed
    relaxation = Relaxation(graph, budget, *greedy_cover(graph, budget))
    for _ in range(100):
        relaxation.advance(100)
    value = exact.solve(graph, budget, integer=False).value
    assert value * (1 - 2e-4) <= relaxation.best.scaled_bound / SCALE <= value + 1e-6


@pytest.mark.parametrize("seed", range(5))
def test_annealing_keeps_every_tokens_worth_exact(seed):
    words = random_words(seed, 30, 9)
    graph = lattice.build_lattice(text_of(words).words)
    pool = np.arange(graph.candidates)
    annealer = Annealer(graph, pool, pool[:8], 8, price=5)
    annealer.sweep(0.5, 20, seed)
    total, chosen = annealer.settle()
    tokens = set(graph.spell(chosen))
    assert (total, len(tokens)) == (least_tokens(words, tokens), 8)
    assert annealer.worth.tolist() == [abs(least_tokens(words, tokens ^ {t}) - total) for t in graph.spell(pool)]


@pytest.fixture(scope="module")
def solved():
    return optimal.build(text_of(documents(40)), 330, rounds=8)


def test_threads_do_not_change_the_result(solved):
    assert optimal.build(text_of(documents(40)), 330, rounds=8, threads=2) == solved


def test_the_checker_rejects_whatever_claims_more_than_its_prices_prove(solved):
    assert checker.check(solved.certificate) == checker.proven_bound(solved.certificate) == solved.facts["lower_bound"]
    overpriced = copy.deepcopy(solved.certificate["words"])
    overpriced[0][2][0] = 10**12
    fractional = [
        [word, count, [float(price) for price in prices]] for word, count, prices in solved.certificate["words"]
    ]
    forgeries = {"lower_bound": solved.facts["lower_bound"] + 1, "size": 400, "words": overpriced, "format": 9}
    for key, value in [
        *forgeries.items(),
        ("words", fractional),
        ("size", 200),
        ("max_token_bytes", -1),
        ("overlaps", [[0, 0, 2, 2, 4, 1]]),
        ("triangles", [["ab", "ab", "c", 0]]),
    ]:
        with pytest.raises(ValueError, match=r"\w"):
            checker.check(solved.certificate | {key: value})


def test_the_checker_imports_nothing_of_ours():
    assert "bytelab" not in (ROOT / "src/bytelab/vocab/checker.py").read_text()


def test_a_cap_on_token_length_is_stated_and_never_called_a_proof(monkeypatch):
    monkeypatch.setattr(lattice, "MAX_EDGES", 400)
    facts = optimal.build(text_of([b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMN"]), 300).facts
    assert (facts["max_token_bytes"], facts["proved_optimal"]) == (12, False)


def test_an_interrupt_keeps_the_best_result():
    def interrupt(standing):
        seen.append(standing)
        if len(seen) == 2:
            limits.interrupted.set()

    seen, limits = [], optimal.Limits(progress=interrupt)
    built = optimal.build(text_of(documents(40)), 330, limits=limits)
    assert len(seen) == 2
    assert (built.facts["tokens"], built.facts["lower_bound"]) == (seen[-1].tokens, seen[-1].lower_bound)


def test_certify_counts_both_ways_against_the_same_bound(solved):
    texts = documents(40)
    bpe = build_vocabulary(texts, "bpe", 330)
    facts, _ = certify([Text.of(texts)], bpe, optimal.Limits(rounds=8))
    counts = [sum(map(len, Encoder(bpe, method).encode(texts))) for method in ("least-tokens", "merges")]
    assert [facts["tokens"], facts["own_tokens"]] == counts
    assert facts["lower_bound"] == pytest.approx(solved.facts["lower_bound"], rel=1e-3)
    assert facts["gap"] == facts["tokens"] / facts["lower_bound"] - 1 > solved.facts["gap"]


def test_cuts_lift_the_bound_past_the_linear_program_and_never_past_the_optimum():
    lifts = []
    for seed in range(10):
        words, budget = random_words(seed, 30, 7), 3
        graph, facts = lattice.build_lattice(text_of(words).words), optimal.build(text_of(words), 256 + budget).facts
        best = exact.solve(graph, budget)
        assert best.is_optimal
        assert facts["lower_bound"] <= round(best.value) == facts["tokens"]
        lifts.append(facts["lower_bound"] - exact.solve(graph, budget, integer=False).value)
    assert max(lifts) > 1


@pytest.mark.parametrize("seed", range(10))
def test_no_prices_at_all_make_the_checker_pass_the_optimum(seed):
    """Climb the checker's own bound by random changes, cuts included."""
    rng, words = random.Random(seed), [b"abab", b"bca", b"cab", b"abc"]
    spans = [(n, a, b) for n, word in enumerate(words) for a in range(4) for b in range(a + 2, len(word) + 1)]
    proof = {"format": 1, "size": 257 + seed % 3, "scale": 6, "max_token_bytes": None}
    proof["words"] = [[word.decode(), 100, [600] * len(word)] for word in words]
    proof["overlaps"] = [[*e, *f[1:], 0] for e, f in combinations(spans, 2) if e[0] == f[0] and f[1] < e[2]]
    proof["triangles"] = [[*tokens, 0] for tokens in combinations(["ab", "bc", "ca", "abc"], 3)]
    cells = [(row[2], at) for row in proof["words"] for at in range(len(row[2]))]
    cells += [(row, -1) for row in proof["overlaps"] + proof["triangles"]]
    best = checker.proven_bound(proof)
    for _ in range(1500):
        moves = [(row, at, row[at]) for row, at in rng.sample(cells, rng.randint(1, 4))]
        for row, at, old in moves:
            row[at] = min(600, max(0, old + rng.choice([-300, 300])))
        if (found := checker.proven_bound(proof)) < best:
            for row, at, old in moves:
                row[at] = old
        best = max(best, found)
    optimum = 100 * brute_force(words, proof["size"] - 256)
    assert 0.8 * optimum <= best <= optimum
