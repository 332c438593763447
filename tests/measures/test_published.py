"""Scoring Hugging Face models, against transformers and lm-evaluation-harness on the same files."""

import json
import math
import shutil

import pytest
import torch
from pretrained import publish
from samples import TRICKY, bytelab, documents, write_jsonl

from bytelab import UserError, load_model
from bytelab.measures import published
from bytelab.measures.accuracy import grade_pairs
from bytelab.segment import encoder

pytestmark = pytest.mark.xdist_group("models")
TEXTS = [*documents(3, seed=5), "x", "", " ".join(documents(12, seed=6)), TRICKY[0]]


@pytest.fixture(scope="module")
def theirs(tmp_path_factory):
    """A model that our own transformer is not."""
    folder = tmp_path_factory.mktemp("neox")
    return folder, *publish(folder, model_type="gpt_neox")


def slow_bits(model, ids, positions):
    """Each token from the window that has half its length as context, or more."""
    ids, bits = torch.tensor([0, *ids]), 0
    for start in range(0, max(1, len(ids) - 1 - positions // 2), positions // 2):
        row, lead = ids[start : start + positions + 1], positions // 2 if start else 0
        with torch.no_grad():
            bits += torch.nn.functional.cross_entropy(
                model(row[None, :-1]).logits[0, lead:], row[1 + lead :], reduction="sum"
            )
    return float(bits) / math.log(2)


@pytest.mark.parametrize("way", ["whole", "in stretches", "in parts"])
def test_sliding_windows_give_the_bits_of_the_model_itself(way, theirs, monkeypatch):
    folder, model, tokenizer = theirs
    monkeypatch.setattr(encoder, "BATCH_BYTES", 60 if way == "in stretches" else 1 << 20)
    monkeypatch.setattr(published, "MAX_LOGITS", 420 * (7 if way == "in parts" else 100))
    ours = load_model(folder)
    expected = [slow_bits(model, tokenizer.encode(text).ids, 48) if text else 0 for text in TEXTS]
    assert ours.bits(TEXTS) == pytest.approx(expected, rel=1e-5)
    assert ours.bits_per_byte(TEXTS) == pytest.approx(sum(expected) / len("".join(TEXTS).encode()), rel=1e-6)
    assert sum(piece.bits for piece in ours.pieces(TEXTS[0])) == pytest.approx(expected[0], rel=1e-5)


def test_the_context_counts_bytes(theirs):
    folder, model, tokenizer = theirs
    ids = tokenizer.encode(text := TEXTS[0]).ids
    ours = load_model(folder, context_bytes=round(10 * len(text) / len(ids)))
    assert (
        ours.bits([text])[0] == pytest.approx(slow_bits(model, ids, 10), rel=1e-5) != load_model(folder).bits([text])[0]
    )


def test_a_long_document_is_scored_as_it_is_read(theirs, monkeypatch):
    monkeypatch.setattr(encoder, "BATCH_BYTES", 500)
    ours, read, scored_at = load_model(theirs[0]), [], []
    ours.module.register_forward_hook(lambda *_: scored_at.append(len(read)))
    ours.loss_on([(read.append(text) or text.encode() for text in documents(60))])
    assert max(after - before for before, after in zip([0, *scored_at], scored_at, strict=False)) < 8


def test_windows_that_do_not_overlap_and_answers_agree_with_the_harness(theirs, monkeypatch):
    from lm_eval.api.instance import Instance
    from lm_eval.models.huggingface import HFLM

    monkeypatch.setattr(encoder, "BATCH_BYTES", 200)
    peer, ours = HFLM(str(theirs[0]), device="cpu"), load_model(theirs[0], sliding=False)
    nats = peer.loglikelihood_rolling([Instance("loglikelihood_rolling", {}, (text,), 0) for text in TEXTS if text])
    assert ours.bits_per_byte(TEXTS) == pytest.approx(-sum(nats) / math.log(2) / len("".join(TEXTS).encode()), rel=1e-6)
    found = peer.loglikelihood([Instance("loglikelihood", {}, ("", answer), 0) for answer in ("Kuba lo", "Ti")])
    assert -math.log(2) * ours.answers([("", ["Kuba lo", "Ti"])]).bits == pytest.approx([nats for nats, _ in found])
    good, bad = sorted(["Kuba lo.", "Kuba ol."], key=lambda text: ours.bits([text])[0])
    assert list(grade_pairs(ours, [(good, bad), (bad, good)]).credits) == [1, 0]


def test_it_writes_what_transformers_does_also_past_its_context(theirs):
    folder, model, tokenizer = theirs
    ours, ids = load_model(folder), torch.tensor([[0, *tokenizer.encode("Kuba lo").ids]])
    written = model.generate(ids, max_new_tokens=20, do_sample=False, suppress_tokens=[0, 1])[0, ids.shape[1] :]
    expected = ours.vocabulary.spell(written.numpy())
    assert ours.generate("Kuba lo", 300, temperature=0)[: len(expected)] == expected


def test_the_command_takes_a_window_and_its_flag(theirs, tmp_path):
    path = write_jsonl(tmp_path / "text.jsonl", TEXTS[:3])
    found = json.loads(bytelab("evaluate", theirs[0], path, "--context", 30, "--no-sliding", "--json").stdout)
    expected = load_model(theirs[0], context_bytes=30, sliding=False).bits_per_byte(TEXTS[:3])
    assert found == {"bits_per_byte": pytest.approx(expected), "bytes": len("".join(TEXTS[:3]).encode())}


def edit(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def test_neither_code_nor_a_pickle_of_the_model_is_run(theirs, tmp_path):
    folder = shutil.copytree(theirs[0], tmp_path / "model")
    (folder / "mine.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    edit(folder / "config.json", auto_map={"AutoConfig": "mine.Config", "AutoModelForCausalLM": "mine.Model"})
    assert load_model(folder).bits(["x"]) == load_model(theirs[0]).bits(["x"])
    for path in folder.glob("model*"):
        path.unlink()
    torch.save(theirs[1].state_dict(), folder / "pytorch_model.bin")
    with pytest.raises(UserError, match="pickle"):
        load_model(folder)
    edit(folder / "config.json", model_type="mine")
    with pytest.raises(UserError, match="never runs the code"):
        load_model(folder)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(("kind", "reason"), [("bert", "is not causal"), ("bart", "no causal language model")])
def test_a_model_that_sees_later_tokens_is_refused(kind, reason, theirs, tmp_path):
    if kind == "bert":
        publish(tmp_path, model_type=kind)
    else:
        edit(shutil.copytree(theirs[0], tmp_path, dirs_exist_ok=True) / "config.json", model_type=kind)
    with pytest.raises(UserError, match=reason):
        load_model(tmp_path)


def test_a_tokenizer_that_loses_text_is_refused_with_what_it_loses(theirs, tmp_path):
    edit(shutil.copytree(theirs[0], tmp_path, dirs_exist_ok=True) / "tokenizer.json", normalizer={"type": "Lowercase"})
    model = load_model(tmp_path)
    assert model.bits_per_byte(["kuba"]) > 0
    for score in (model.bits, model.bits_per_byte):
        with pytest.raises(UserError, match="loses 'K'"):
            score(["Kuba"])


def test_without_transformers_nothing_is_downloaded(monkeypatch):
    monkeypatch.setattr(published, "find_spec", lambda name: None)
    monkeypatch.setattr("bytelab.measures.loading.model_folder", pytest.fail)
    with pytest.raises(UserError, match="install transformers"):
        load_model("openai-community/gpt2")
