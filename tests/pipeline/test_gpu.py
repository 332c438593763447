"""The real workflow on a GPU against the same on a CPU."""

import pandas as pd
import pytest
from pretrained import publish
from samples import bytelab, documents, needs_gpu, write_jsonl

pytestmark = [needs_gpu, pytest.mark.slow]
CONFIG = """store: store-%(device)s
corpora: {text: {files: [text.jsonl], language: en}}
training: {device: %(device)s, precision: fp32, width_per_scale: 32, eval_bytes: 2000, curve_points: 2}
studies:
  compare:
    <<: &small {corpus: text, seeds: 0, steps: 30, context_bytes: 32, batch_rows: 4, learning_rate: 0.003, equal: steps}
    scale: 1
    entropy_model: {scale: 1, steps: 30, context_bytes: 32, batch_rows: 4, learning_rate: 0.003}
    arms: {bytes: {}, bpe: {tokenizer: {builder: bpe, size: 300}, tied: true}, latent: {patches: {entropy: 3}}}
    evaluate: {perturbations: [typos], breakdown: true}
  compare-extended:
    <<: *small
    init: theirs
    arms: {same: {}, extended: {tokenizer: {extend: 40}, new_rows_until: 0.5}}
"""


def test_a_comparison_gives_the_cpus_losses_and_measures(here):
    write_jsonl(here / "text.jsonl", documents())
    publish(here / "theirs")
    for device in ("cuda", "cpu"):
        (here / f"{device}.yaml").write_text(CONFIG % {"device": device})
        bytelab("run", f"{device}.yaml")
    for table, column in (("runs", "bpb"), ("compare/tables/measures", "value")):
        found, expected = (pd.read_csv(f"results/{device}/{table}.csv")[column].dropna() for device in ("cuda", "cpu"))
        assert len(found) > 5 and list(found) == pytest.approx(list(expected), abs=2e-3)
    assert all("NVIDIA" in path.read_text() for path in here.glob("store-cuda/runs/*/record.json"))
