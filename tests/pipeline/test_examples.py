"""Each config of examples/, at a tiny size, through the real workflow."""

import shutil

import pandas as pd
import pytest
from samples import ROOT, bytelab, documents, write_jsonl

TINY = """extends: {example}.yaml
name: tiny
corpora: {{wikipedia-en: {{files: [text.jsonl], language: en}}, {corpora}}}
training: {{width_per_scale: 16, eval_bytes: 2000, curve_points: 2}}
studies: {{{study}: {{{settings}}}}}
"""
SMALL = "steps: 200, context_bytes: 32, batch_rows: 2, "


def run_example(example, folder, settings=SMALL, study="compare", corpora=""):
    shutil.copytree(ROOT / "examples", folder, dirs_exist_ok=True)
    write_jsonl(folder / "text.jsonl", documents())
    (folder / "tiny.yaml").write_text(TINY.format(example=example, study=study, settings=settings, corpora=corpora))
    bytelab("run", "tiny.yaml", cwd=folder)
    return folder / "results/tiny"


def assert_equal_flops(runs):
    assert runs.flops_reached.max() / runs.flops_reached.min() < 1.01


def test_word_attention_gets_a_verdict(tmp_path):
    assert len((ROOT / "examples/word_attention.py").read_text().splitlines()) < 30
    results = run_example("word_attention", tmp_path)
    (claim,) = pd.read_csv(results / "claims.csv").itertuples()
    assert (claim.claim, claim.kind) == ("The arm two-words is worse than full", "hypothesis")
    assert claim.low < claim.estimate < claim.high
    assert (results / "compare/trials/two-words/record.json").exists()


def test_dropout_is_for_training_only_and_spelling_changes_the_loss(tmp_path):
    results = run_example("subwords", tmp_path)
    runs = pd.read_csv(results / "runs.csv")
    assert_equal_flops(runs)
    assert runs.compression_reached.nunique() == 1
    assert runs.bpb.nunique() == 12
    assert len(list(results.glob("segmentations/wikipedia-en/bpe-1024@dropout*"))) == 2


def test_the_grid_of_vocabulary_and_model_sizes_is_drawn(tmp_path):
    results = run_example("vocabulary_size", tmp_path, SMALL + "seeds: [0, 1], grid: {tokenizer.size: [300, 400]}")
    runs = pd.read_csv(results / "runs.csv")
    assert len(runs.groupby(["arm", "scale", "tokenizer.size", "seed"])) == len(runs) == 16
    assert runs[runs.arm == "bytes"].id.nunique() == 4
    for _, at_scale in runs.groupby("scale"):
        assert_equal_flops(at_scale)
    assert "tokenizer.size" in (results / "compare/figures/grid.svg").read_text()


def test_learned_boundaries_stand_beside_fixed_ones(tmp_path):
    assert len((ROOT / "examples/hnet.py").read_text().splitlines()) < 200
    results = run_example(
        "learned_boundaries",
        tmp_path,
        SMALL + "seeds: 0, entropy_model: {scale: 1, steps: 20, context_bytes: 16, batch_rows: 4, learning_rate: 0.01}",
    )
    runs = pd.read_csv(results / "runs.csv")
    assert list(runs.family) == ["latent", "latent", "latent", "hnet"]
    assert_equal_flops(runs)
    assert pd.read_csv(results / "compare/tables/pieces.csv").segmentation.nunique() == 4
    assert bytelab("check", "hnet.py", cwd=tmp_path).stdout.count("ok ") == 5


def test_a_study_an_optimizer_and_a_measure_of_ones_own(tmp_path):
    results = run_example("optimizers", tmp_path, "steps: 10", study="optimizers.py")
    assert set(pd.read_csv(results / "runs.csv").optimizer) == {"adamw", "rmsprop", "lion"}
    effects = pd.read_csv(results / "optimizers/tables/effects.csv").set_index(["arm", "measure"]).estimate
    means = pd.read_csv(results / "optimizers/tables/gaps.csv").groupby("arm").agreement.mean()
    assert effects["lion", "agreement"] == pytest.approx(means["lion"] - means["adamw"])
    page = (results / "report.html").read_text()
    assert "Which optimizer suits a byte model?" in page and "How far the loss on tuning text" in page
