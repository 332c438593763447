"""Trained and published models give on a GPU what they give on a CPU."""

import pytest
from pretrained import publish
from samples import documents, needs_gpu

from bytelab import load_model

pytestmark = [needs_gpu, pytest.mark.xdist_group("models")]
TEXTS = ["Short.", "", documents()[0], "é"]


def assert_alike(folder, writes=True):
    here, there = load_model(folder), load_model(folder, "cuda")
    assert there.bits(TEXTS) == pytest.approx(here.bits(TEXTS), rel=1e-4)
    assert there.bits_per_byte(TEXTS) == pytest.approx(here.bits_per_byte(TEXTS), rel=1e-4)
    questions = [("Kuba", [" lo.", " remi."])]
    assert there.answers(questions).bits == pytest.approx(here.answers(questions).bits, rel=1e-4)
    if writes:
        assert there.generate("Kuba ", 20) == here.generate("Kuba ", 20)


@pytest.mark.parametrize("arm", ["bytes", "grouped", "bpe", "spelling", "flags", "entropy", "hnet"])
def test_a_run(arm, trained):
    assert_alike(trained[arm], writes=arm in ("bytes", "grouped", "bpe"))


def test_a_published_model(tmp_path):
    publish(tmp_path)
    assert_alike(tmp_path)
