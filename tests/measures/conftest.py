import contextlib
import shutil

import pytest
from samples import ROOT, built, documents, write_jsonl

from bytelab.config.loading import from_mapping
from bytelab.pipeline.project import Project
from bytelab.studies.labels import Role

BPE = {"builder": "bpe", "size": 400}
UNPAID = """from dataclasses import dataclass
from bytelab import Intervention

@dataclass(frozen=True)
class Peek(Intervention):
    reads_ahead = True

    def embed(self, x, batch, weights):
        return x + batch.targets[..., None] / 256
"""
ARMS = {
    "bytes": {"steps": 150},
    "grouped": {"shape": {"width": 32, "layers": 2, "heads": 4, "kv_heads": 2, "symbols": 300}, "rope_base": 100},
    "bias": {"interventions": {"start_flags": {"until": 0.5, "boundaries": BPE}}},
    "bpe": {"tokenizer": BPE, "steps": 150},
    "unigram": {"tokenizer": {"builder": "unigram", "size": 400, "pretokenizer": "gpt4o"}},
    "published": {"tokenizer": "theirs.json"},
    "suffix": {"tokenizer": BPE | {"method": "longest-suffix"}},
    "spelling": {"tokenizer": BPE, "interventions": {"spelling.py": {}}},
    "flags": {"interventions": {"end_flags": {"boundaries": BPE}}},
    "placebo": {"interventions": {"end_flags": {"boundaries": "whitespace"}}},
    "entropy": {"patches": {"entropy": 3}},
    "hnet": {"family": "hnet.py"},
    "unpaid": {"interventions": {"peek.py": {}}},
}


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """By arm, the folder of a small run. The plug-ins' own files are gone by the time that it is used."""
    import tokenizers

    folder = tmp_path_factory.mktemp("models")
    shutil.copytree(ROOT / "examples", folder, dirs_exist_ok=True)
    (folder / "peek.py").write_text(UNPAID)
    write_jsonl(folder / "text.jsonl", documents())
    theirs = tokenizers.ByteLevelBPETokenizer()
    theirs.train_from_iterator(documents(), vocab_size=350, special_tokens=["<|end|>"], show_progress=False)
    theirs.save(str(folder / "theirs.json"))
    small = {"scale": 2, "steps": 20, "context_bytes": 64, "batch_rows": 8, "learning_rate": 0.01}
    config = {
        "name": "mine",
        "store": str(folder / "store"),
        "corpora": {"text": {"files": "text.jsonl", "language": "en"}},
        "training": {"width_per_scale": 16, "eval_bytes": 2000, "curve_points": 1},
        "studies": {
            "compare": {"corpus": "text", "seeds": 0, "equal": "steps", "entropy_model": small, **small, "arms": ARMS}
        },
    }
    with contextlib.chdir(folder):
        project = Project(from_mapping(config))
        for entry in project.rounds("compare")[0]:
            built(entry.spec, project.store)
        runs = {e.labels.arm: e.spec for e in project.rounds("compare")[-1] if e.labels.role == Role.ARM}
        for run in runs.values():
            built(run, project.store)
    for plugin in folder.glob("*.py"):
        plugin.unlink()
    return {arm: project.store.folder(run) for arm, run in runs.items()} | {"corpus": project.store.folder(run.corpus)}
