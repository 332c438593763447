"""Made-up data that the tests share."""

import contextlib
import itertools
import json
import random
import shutil
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import pytest
import torch

from bytelab.config.identity import closure
from bytelab.config.loading import load_config
from bytelab.config.parts import builder_part
from bytelab.config.specs import (
    CorpusSpec,
    Curve,
    EvaluationSpec,
    LocalFile,
    ModelSpec,
    Optimizer,
    Part,
    RunSpec,
    SegmentationSpec,
    VocabularySpec,
)
from bytelab.families.latent import Latent
from bytelab.files import sha256_of
from bytelab.model.ladder import model_at
from bytelab.pipeline.building import build
from bytelab.pipeline.project import Project
from bytelab.reading import inner_suffix
from bytelab.store import Workplace

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared" / "data"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the development data in ../shared/data is not here")
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")

TRICKY = [
    "tea 🍵 time",
    "a b c",
    "▁ <0x41> <|endoftext|> ##ing Ġ ⁀ing \x00 \t\ttabs   runs of spaces ﬁ e\u0301\r\n\n",
    "x",
    " ",
    "I'm sure they'll've ''said 'twas\u00a0so\u2028 ١٢٣ 12a 中文没有空格 ภาษาไทย",
]
PREFIXES = ["", "", "", "un", "re", "pré"]
SUFFIXES = ["", "", "s", "ing", "ed", "ness"]


def stems(seed=0):
    rng = random.Random(seed)
    return [
        "".join(rng.choice("bdgklmnprst") + rng.choice("aeiou") for _ in range(rng.randint(1, 3))) for _ in range(300)
    ]


def morphs(rng, roots):
    stem = roots[int(len(roots) * rng.random() ** 3)]
    return [part for part in (rng.choice(PREFIXES), stem, rng.choice(SUFFIXES)) if part]


def documents(count=200, seed=0, words=60):
    """A language with a Zipf-like vocabulary and real morphs."""
    rng, roots = random.Random(seed), stems(seed // 100)
    sentence = lambda: " ".join("".join(morphs(rng, roots)) for _ in range(10)).capitalize() + "."  # noqa: E731
    return [" ".join(sentence() for _ in range(words // 10)) for _ in range(count)]


# Ranges of code points: Latin with accents, Greek, Cyrillic, Arabic, Devanagari, Thai, Hangul, Chinese, emoji.
SCRIPTS = [(0xE0, 0x17F), (0x3B1, 0x3C9), (0x410, 0x44F), (0x627, 0x652), (0x905, 0x94D), (0xE01, 0xE39)]
SCRIPTS += [(0xAC00, 0xAC40), (0x4E00, 0x4E60), (0x1F600, 0x1F610)]
CODE = "def f(x_1, y):\n    if x_1 >= 1024:\n\t\treturn {'a': y[3.14159]}  # it's HTTPServer/v2\r\n\n        "


def mixed_text(rng, words):
    """Made-up words in many scripts, with code, numbers and awkward white space between them."""

    def word():
        own = random.Random(int(400 * rng.random() ** 2))
        low, high = own.choice(SCRIPTS + [(0x61, 0x7A)] * 5)
        letters = "".join(chr(own.randint(low, high)) for _ in range(own.randint(1, 7)))
        return letters.title() if rng.random() < 0.1 else letters

    between = [" "] * 25 + ["", ", ", ".\n", "  ", "    ", "\n\n", "'s ", " 2024 ", "\u00a0", "e\u0301", "-", CODE]
    return "".join(word() + rng.choice(between) for _ in range(words))


def write_jsonl(path, texts):
    path.write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
    return path


def lay_out_tiny(folder):
    """The tiny config and every file that it names."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "tiny.yaml").write_text((ROOT / "tests" / "tiny.yaml").read_text())
    write_jsonl(folder / "text.jsonl", documents())
    write_jsonl(folder / "other.jsonl", documents(seed=100))
    (folder / "parallel-en.txt").write_text("one two\nthree\n")
    (folder / "parallel-no.txt").write_text("en to tre\nfire fem!\n")
    rng, roots = random.Random(1), stems()
    gold = [morphs(rng, roots) for _ in range(200)]
    (folder / "morphs.tsv").write_text("".join(f"{''.join(m)}\t{' @@'.join(m)}\t100\n" for m in gold))
    rows = [
        f"{''.join(m)},{'WN'[i % 2]},{500 + 20 * len(m) + rng.random()},{rng.random()}\n" for i, m in enumerate(gold)
    ]
    (folder / "decisions.csv").write_text("spelling,lexicality,rt,accuracy\n" + "".join(rows))
    return folder


BYTELAB = [sys.executable, "-m", "bytelab.cli"]


def bytelab(*arguments, cwd=None, code=0, **options):
    result = subprocess.run([*BYTELAB, *map(str, arguments)], cwd=cwd, capture_output=True, text=True, **options)
    assert result.returncode == code, result.stdout[-2000:] + result.stderr[-6000:]
    if code == 2:
        assert "Traceback" not in result.stderr
    return result


def built(spec, store, **setting):
    """The record of a spec, after building it and all that it needs. A run's has its losses."""
    for each in closure([spec]):
        for part in [each, evaluation(each)] if each.kind == "run" else [each]:
            build(part, Workplace(store, **setting))
    return store.outcome(evaluation(spec)) if spec.kind == "run" else store.record(spec)


def prebuild(folder, config, wanted=lambda study, spec: True):
    """Builds a config's entries in this process, round after round, which spares each job its start."""
    with contextlib.chdir(folder):
        project = Project(load_config(config))
        for study in project.config.study_names:
            for number in itertools.takewhile(lambda n, study=study: n < len(project.rounds(study)), itertools.count()):
                for entry in project.rounds(study)[number]:
                    if wanted(study, entry.spec):
                        built(entry.spec, project.store)


def evaluation(run):
    return EvaluationSpec(run, run.curve.eval_bytes, run.curve.slides)


def local(path):
    return LocalFile(sha256_of(path), inner_suffix(path.name), str(path))


def corpus_of(folder, texts=None, **fields):
    return CorpusSpec((local(write_jsonl(folder / "corpus.jsonl", texts or documents())),), **fields)


def bpe_tokens(corpus, size=300):
    return SegmentationSpec(corpus, "vocabulary", VocabularySpec(builder_part("bpe"), corpus, size))


LATENT_FAMILY = Part("latent")


def latent_at(scale, width_per_scale, local, window):
    return Latent(local, window).specify(model_at(scale, width_per_scale), Part("latent"))


def small_run(corpus, eval_bytes=10**6, curve_points=2, **fields):
    run = RunSpec(
        corpus, ModelSpec(16, 1, 2), Optimizer(0.01), 16, 4, seed=0, steps=10, curve=Curve(curve_points, eval_bytes)
    )
    return replace(run, **fields)


def published(name, file="tokenizer.json"):
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(name, file))
    except Exception as error:
        pytest.skip(f"Hugging Face did not serve {name}/{file}: {type(error).__name__}")


SMALL = """name: small
corpora: {text: {files: [text.jsonl], language: en}}
training: {width_per_scale: 16, eval_bytes: 2000, curve_points: 2}
studies:
  simulation:
    corpus: text
    seeds: [0, 1, 2]
    scale: 1
    steps: 12
    context_bytes: 16
    batch_rows: 4
    subwords: {size: 300}
    arms: {%s}
"""


def lay_out_small(folder, extra=""):
    """A simulation of the two anchors and the placebo alone, and `more.yaml`, which adds `extra` to it."""
    folder.mkdir(parents=True, exist_ok=True)
    write_jsonl(folder / "text.jsonl", documents())
    arms = ", ".join(f"{name}: null" for name in load_config("quick").studies.simulation.arms)
    (folder / "small.yaml").write_text(SMALL % arms)
    (folder / "more.yaml").write_text("extends: small.yaml\n" + extra)
    return folder


def tables_in(results):
    return {str(path.relative_to(results)): path.read_text() for path in sorted(results.rglob("*.csv"))}


def stamps(folder):
    """When each run's record was written."""
    return {path.parent.name: path.stat().st_mtime_ns for path in folder.glob("results/store/runs/*/record.json")}


def wait_for(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return found


def compile_latex(body, folder):
    if not shutil.which("pdflatex"):
        pytest.skip("pdflatex is not installed")
    start = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    if body is not None:  # otherwise the folder has its article
        (folder / "paper.tex").write_text(f"{start}\n{body}\n\\end{{document}}\n")
    command = ["pdflatex", "-halt-on-error", "-no-shell-escape", "paper.tex"]
    result = subprocess.run(command, cwd=folder, capture_output=True, stdin=subprocess.DEVNULL)
    assert result.returncode == 0, result.stdout[-2000:]
    return result.stdout.decode(errors="replace")
