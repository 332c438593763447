"""Each of the paper's interventions against a slow, obvious version of its sentence, on a random text and split.

The slow versions start from the list of subwords, and share only the weights and the trunk with the real ones.
"""

import random
from dataclasses import replace
from itertools import accumulate

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from bytelab.corpus.text import Text
from bytelab.interventions.hooks import Sizes
from bytelab.interventions.ngram_embeddings import NgramEmbeddings
from bytelab.interventions.registry import resolve
from bytelab.model.layers import Context
from bytelab.segment.segmentation import Segmentation
from bytelab.studies.simulation.forms import PAPER_FORMS
from bytelab.train.checking import SUBWORDS, tiny_spec
from bytelab.train.data import Source
from bytelab.train.leaks import perturb
from bytelab.train.learner import Learner

LENGTH, START = 24, 256


class Row:
    """The first LENGTH bytes of a document are the targets. Input i is byte i - 1, and input 0 the start marker."""

    def __init__(self, seed, name, **options):
        rng = random.Random(seed)
        subwords = [bytes(rng.choices(b"abc", k=rng.randint(1, 5))) for _ in range(LENGTH + 1)]
        self.ids = [rng.randrange(SUBWORDS) for _ in subwords]
        self.text = b"".join(subwords)
        self.inputs, self.targets = [START, *self.text[: LENGTH - 1]], list(self.text[:LENGTH])
        # For each input, the number of its subword. The marker is a subword of its own that ends but does not start.
        self.subword_of = [-1] + [number for number, subword in enumerate(subwords) for _ in subword]
        spec = tiny_spec(*resolve(name, PAPER_FORMS[name][0] | options, name, None))
        learner = Learner(replace(spec, interventions=(replace(spec.interventions[0], until=0.5),)))  # nothing to pay
        perturb(learner)
        self.model, self.weights, self.hooks = learner.model, learner.added[0], learner.attached[0].hooks
        pieces = Segmentation(np.array([0, *accumulate(map(len, subwords[:-1]))]), np.array(self.ids))
        index = np.arange(LENGTH)[None]
        arrays = Source(Text.of([self.text]), START, boundaries=(pieces,)).gather(index, index == 0)
        self.loss = learner({key: torch.from_numpy(values) for key, values in arrays.items()}, learner.attached).item()

    def ends(self, i):
        return self.subword_of[i + 1] != self.subword_of[i]

    def starts(self, i):
        return i > 0 and self.subword_of[i - 1] != self.subword_of[i]

    def embedded(self):
        return [self.model.embedding.weight[symbol] for symbol in self.inputs]

    def hidden(self, vectors, positions=None):
        return self.model(torch.stack(vectors)[None], Context(torch.tensor([positions or range(len(vectors))])))[0]

    def nats(self, vectors, targets, positions=None):
        logits = self.model.head(self.hidden(vectors, positions))
        return sum(-logits[i].log_softmax(0)[target].item() for i, target in enumerate(targets))


@pytest.fixture(params=range(5))
def seed(request):
    return request.param


def test_h1_looks_each_ngram_up_in_eight_tables_of_prime_size_and_projects_the_rows(seed):
    row = Row(seed, "ngram_embeddings", rows=10)
    primes = [11, 13, 17, 19, 23, 29, 31, 37, 41, 43, 47, 53, 59, 61, 67, 71]
    tables, vectors = row.weights["table"].split(primes), []
    for i, vector in enumerate(row.embedded()):
        rows = []
        for number, (order, head) in enumerate((order, head) for order in (2, 3) for head in range(1, 9)):
            hashed = multiplier = 1_000_003 + 7_368_787 * head
            for back in range(order):
                hashed = (hashed + (row.inputs[i - back] + 1 if back <= i else 0)) * multiplier % (2**31 - 1)
            rows.append(tables[number][hashed % primes[number]])
        vectors.append(vector + row.weights["projection"] @ torch.cat(rows))
    assert row.loss == pytest.approx(row.nats(vectors, row.targets) / LENGTH, rel=1e-5)


def test_h1_has_about_the_papers_parameters_at_its_size():
    hooks = NgramEmbeddings(15_000, (2, 3), 8, engram=True)
    count = sum(np.prod(weight.shape) for weight in hooks.weights(Sizes(2048, 0, False)).values())
    assert count == pytest.approx(71_065_088, rel=0.015)


def test_h2_sums_each_four_embeddings_and_predicts_the_next_chunks_first_byte(seed):
    row = Row(seed, "pooling")
    chunks = [sum(row.embedded()[first : first + 4]) for first in range(0, LENGTH, 4)]
    following = [[START, *row.text][first + 4] for first in range(0, LENGTH, 4)]
    assert row.loss == pytest.approx(row.nats(chunks, following) / len(chunks), rel=1e-5)


@pytest.mark.parametrize(("name", "flag"), [("end_flags", Row.ends), ("start_flags", Row.starts)])
def test_h3_and_h4_add_an_embedding_of_the_binary_sequence(seed, name, flag):
    row = Row(seed, name)
    vectors = [vector + row.weights["flag"][int(flag(row, i))] for i, vector in enumerate(row.embedded())]
    assert row.loss == pytest.approx(row.nats(vectors, row.targets) / LENGTH, rel=1e-5)


def test_the_flags_two_rows_are_drawn_like_the_bytes_own():
    spec = tiny_spec(*resolve("start_flags", {"table": True}, "", None))
    learner = Learner(replace(spec, model=replace(spec.model, width=512, layers=1)))
    assert learner.added[0]["flag"].std().item() == pytest.approx(learner.model.embedding.weight.std().item(), rel=0.1)


def test_h5_gives_the_bytes_of_a_subword_one_position(seed):
    row = Row(seed, "subword_positions")
    assert row.loss == pytest.approx(row.nats(row.embedded(), row.targets, row.subword_of[:LENGTH]) / LENGTH, rel=1e-5)


def test_h6_divides_the_summed_byte_losses_by_the_number_of_subwords(seed):
    row = Row(seed, "loss_per_subword")
    subwords = len(set(row.subword_of[1 : LENGTH + 1]))
    assert row.loss == pytest.approx(row.nats(row.embedded(), row.targets) / subwords, rel=1e-5)


def test_h7_predicts_the_next_subwords_id_from_each_subwords_last_byte_only(seed):
    row = Row(seed, "predict_subword")
    hidden = row.hidden(row.embedded())
    nats = [
        F.cross_entropy(row.weights["head"] @ hidden[i], torch.tensor(row.ids[row.subword_of[i] + 1])).item()
        for i in range(LENGTH)
        if row.ends(i)
    ]
    assert row.loss == pytest.approx(np.mean(nats), rel=1e-5)
