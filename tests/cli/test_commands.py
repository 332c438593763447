import json
import signal
import subprocess

import pytest
from samples import BYTELAB, TRICKY, bytelab, documents, lay_out_tiny, write_jsonl

from bytelab import Encoder, Vocabulary, load_vocabulary, save_vocabulary


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = lay_out_tiny(tmp_path_factory.mktemp("commands"))
    bytelab("vocab", "text.jsonl", "other.jsonl", "--builder", "bpe", "--size", 400, "-o", "v.json", cwd=folder)
    return folder


def test_segment_takes_text_whole_and_its_pieces_join(folder):
    texts = [*TRICKY, "", "x", " ".join(documents(20)) * 300]
    write_jsonl(folder / "tricky.jsonl", texts)
    arguments = ["segment", "tricky.jsonl", "--vocab", "v.json", "--method", "longest-token"]
    pieces = [json.loads(line) for line in bytelab(*arguments, cwd=folder).stdout.split("\n")[:-1]]
    assert [b"".join(p.encode(errors="surrogateescape") for p in each).decode() for each in pieces] == texts
    assert int(bytelab(*arguments, "--count", cwd=folder).stdout) == sum(map(len, pieces))


def test_score_gives_intervals_and_says_what_it_did_not_measure(folder):
    scores = json.loads(
        bytelab("score", "text.jsonl", "--vocab", "v.json", "--morphology", "morphs.tsv", "--json", cwd=folder).stdout
    )
    assert 0 < scores["morphology_f1_all_words"]["low"] < scores["morphology_f1_all_words"]["high"] < 1
    assert list(scores["not_measured"]) == ["cognition"]


def test_score_takes_several_vocabularies_and_names_each(folder):
    save_vocabulary(Vocabulary.from_tokens([]), folder / "bytes.json")
    found = json.loads(
        bytelab("score", "text.jsonl", "--vocab", "v.json", "--vocab", "bytes.json", "--json", cwd=folder).stdout
    )
    assert [each["vocabulary"] for each in found] == ["v.json", "bytes.json"]
    assert found[0]["bytes_per_token"]["estimate"] > found[1]["bytes_per_token"]["estimate"] == 1


def test_parity_bpe_evens_the_premiums_on_parallel_text_that_it_did_not_see(tmp_path):
    def other_script(text):
        return text.lower().translate({letter: letter - ord("a") + ord("а") for letter in range(ord("a"), ord("z"))})

    for name, texts in {
        "big": documents(300),
        "small": documents(15),
        "seen": documents(30, 1),
        "new": documents(60, 2),
    }.items():
        (tmp_path / f"{name}.en").write_text("\n".join(texts))
        (tmp_path / f"{name}.ru").write_text("\n".join(map(other_script, texts)))
    build = ["vocab", "big.en", "small.ru", "--size", 600, "--pretokenizer", "gpt4o", "--builder"]
    bytelab(*build, "bpe", "-o", "bpe.json", cwd=tmp_path)
    bytelab(*build, "parity-bpe", "--parallel", "seen.en", "--parallel", "seen.ru", "-o", "fair.json", cwd=tmp_path)
    score = ["score", "new.en", "new.ru", "--parallel", "--vocab", "bpe.json", "--vocab", "fair.json"]
    plain, fair = json.loads(bytelab(*score, "--json", cwd=tmp_path).stdout)
    premium = plain["texts"]["new.ru"]["premium"]
    encoder = Encoder(load_vocabulary(tmp_path / "bpe.json"))
    en, ru = (
        sum(map(len, encoder.encode((tmp_path / f"new.{each}").read_text().split("\n")))) for each in ("en", "ru")
    )
    assert 1.4 < premium["low"] < premium["estimate"] == pytest.approx(ru / en)
    assert plain["gini"]["estimate"] == pytest.approx((ru - en) / (ru + en) / 2)
    assert fair["texts"]["new.ru"]["premium"]["estimate"] == pytest.approx(1, abs=0.03)
    assert "premium" in bytelab(*score, cwd=tmp_path).stdout.splitlines()[0]


def test_show_puts_the_pieces_of_each_tokenizer_one_above_the_other(tmp_path):
    save_vocabulary(Vocabulary.from_tokens([b"ab", "é".encode()]), tmp_path / "a.json")
    save_vocabulary(Vocabulary.from_tokens([b"bc"]), tmp_path / "b.json")
    (tmp_path / "t.txt").write_text("abcé\x1b")
    shown = bytelab("segment", "t.txt", "--show", "--vocab", "a.json", "--vocab", "b.json", cwd=tmp_path).stdout
    assert shown.splitlines()[:2] == ["a.json (4)  |a b|c|é|�", "b.json (5)  |a|b c¦é|�"]


def test_certify_stores_a_proof_that_verify_accepts_until_it_is_forged(folder):
    arguments = ["certify", "text.jsonl", "--vocab", "v.json", "--seconds", 60, "--json", "--certificate", "proof.json"]
    facts = json.loads(bytelab(*arguments, cwd=folder).stdout)
    assert (
        facts["own_tokens"]
        >= facts["tokens"]
        > facts["lower_bound"]
        == int(bytelab("verify", "proof.json", cwd=folder).stdout)
    )
    proof = json.loads((folder / "proof.json").read_text())
    (folder / "proof.json").write_text(json.dumps(proof | {"lower_bound": facts["tokens"]}))
    assert "prove only" in bytelab("verify", "proof.json", cwd=folder, code=2).stderr


def test_an_interrupted_optimal_builder_writes_its_best(folder):
    command = [
        *BYTELAB,
        "vocab",
        "text.jsonl",
        "--builder",
        "optimal",
        "--size",
        "330",
        "--seconds",
        "900",
        "-o",
        "best.json",
    ]
    with subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE, text=True) as process:
        assert "gap" in process.stderr.readline()
        process.send_signal(signal.SIGTERM)
        last = process.stderr.read().splitlines()[-1]
    assert process.returncode == 0
    assert last.startswith(
        f"{sum(map(len, Encoder(load_vocabulary(folder / 'best.json')).encode(documents()))):,} tokens"
    )


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("segment nothing.txt --vocab v.json", "nothing.txt is not a file"),
        ("segment text.jsonl --vocab nothing.json", "Cannot read nothing.json"),
        ("segment text.jsonl --vocab v.json --method likelihood", "Use one of: longest-prefix"),
        ("segment text.jsonl --vocab v.json --method least-token", "Did you mean 'least-tokens'"),
        ("vocab text.jsonl --builder bpe --size 100 -o x.json", "counts the 256 bytes"),
        ("vocab text.jsonl --builder bpe --size 300 -o text.jsonl", "would be lost"),
        ("vocab text.jsonl --builder bpe --size 300 -o text.jsonl/x.json", "Cannot write"),
        ("fit decisions.csv", "no column bpb, bytes, compression, flops"),
        ("advise --flops 0", "positive"),
        ("plan nothing.yaml", "no config file"),
        ("report .", "not a results folder"),
    ],
)
def test_a_users_mistake_exits_2_with_its_cause(command, message, folder):
    assert message in bytelab(*command.split(), cwd=folder, code=2).stderr


PLUGIN = """import itertools, torch
from dataclasses import dataclass
from bytelab import Intervention, Weight
calls = itertools.count(1)

@dataclass(frozen=True)
class Mine(Intervention):
    def weights(self, sizes):
        return {"w": Weight((sizes.width,))}

    def embed(self, x, batch, weights):
        return %s
"""


@pytest.mark.parametrize(
    ("body", "finding"),
    [
        ("x + batch.targets[..., None] * weights['w']", "FAILED leaks: Changing the text from byte"),
        (
            "(x + weights['w'])[:, 1:]",
            "FAILED shapes: Mine.embed returned shape (4, 31, 16). Return a tensor of shape (4, 32, 16)",
        ),
        ("x + weights['v']", "FAILED shapes: mine.py, line 12"),
        ("x + weights['w'] / next(calls)", "FAILED resuming: A run that was stopped"),
        ("x", "FAILED gradients: No finite gradient reaches the weight 'w'"),
    ],
)
def test_check_catches_a_broken_intervention(body, finding, tmp_path):
    (tmp_path / "mine.py").write_text(PLUGIN % body)
    assert finding in bytelab("check", "mine.py", cwd=tmp_path, code=2).stdout
