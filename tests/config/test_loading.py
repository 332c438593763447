import json
import re
import subprocess
import sys

import pytest
from samples import ROOT, documents, write_jsonl

from bytelab.config.loading import file_schema, from_snakemake, load_config, presets
from bytelab.errors import UserError
from bytelab.pipeline.pricing import cost_plan
from bytelab.pipeline.project import Project
from bytelab.pipeline.snapshot import snapshot

FOUR_LINES = """extends: quick
name: mine
corpora: {mine: {files: [notes/*.txt], language: en}}
studies: {simulation: {corpus: mine}}
"""


def load(text, folder):
    (folder / "mine.yaml").write_text(text)
    return load_config(folder / "mine.yaml")


def test_a_config_runs_only_the_studies_it_lists_with_the_presets_other_settings(here):
    config = load(FOUR_LINES, here)
    assert config.study_names == ["simulation"]
    assert config.studies.simulation.corpus == "mine"
    assert config.studies.simulation.arms == load_config("quick").studies.simulation.arms
    assert from_snakemake({"ignored": 1}, [here / "mine.yaml"], {}) == config


def test_a_later_file_can_bring_back_a_study_and_is_named_after_itself(here):
    load(FOUR_LINES, here)
    (here / "next.yaml").write_text("extends: mine.yaml\nstudies:\n  optimal:\n")
    config = load_config("next.yaml")
    assert (config.name, config.study_names) == ("next", ["optimal"])


def test_an_arm_is_replaced_whole_or_removed(here):
    config = load("studies: {simulation: {arms: {pooling: {end_flags: {}}, ngrams: null}}}", here)
    assert config.studies.simulation.arms["pooling"].model_dump() == {"interventions": {"end_flags": {}}}
    assert "ngrams" not in config.studies.simulation.arms


def test_a_key_of_ones_own_wins_over_an_inherited_one_that_would_shadow_it(here):
    text = """extends: paper
training: {warmup_share: 0.1}
studies: {simulation: {scale: 2, subwords: {size: 300}}, scaling: {seeds: 5}}"""
    config = load(text, here)
    project = Project(load(json.dumps(snapshot(config)), here))
    anchor = next(e.spec for e in project.rounds("simulation")[-1] if e.labels.arm == "subwords")
    assert (anchor.model.width, anchor.model.symbols) == (256, 300)
    assert (anchor.optimizer.warmup_share, anchor.optimizer.schedule) == (0.1, "cosine")
    assert {e.spec.seed for e in project.rounds("scaling")[0] if e.labels.role == "grid"} == {5}


def test_yaml_reads_exponents_as_numbers_and_no_as_norwegian(here):
    config = load("margin: 1e-3\ncorpora: {n: {files: a.txt, language: no}}", here)
    assert (config.margin, config.corpora["n"].language) == (0.001, "no")


@pytest.mark.parametrize("preset", sorted(presets()))
def test_a_snapshot_reads_back_as_the_same_config(preset, here):
    content = snapshot(load_config(preset))
    assert snapshot(load(json.dumps(content), here)) == content
    assert content["default_options"]["pooling"] == {"k": 4, "bag": False, "reduce": "sum", "until": 0.5}


BOMB = "a0: &a0 [x, x, x, x]\n" + "".join(f"a{i}: &a{i} [{f'*a{i - 1}, ' * 9}]\n" for i in range(1, 12))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name: a\nname: b", "line 2: found duplicate key"),
        ("studies: {simulation: {seed: [1]}}", "studies.simulation.seed: unknown key 'seed'. Did you mean 'seeds'"),
        ("studies: {simulaton: {}}", "Did you mean 'simulation'"),
        ("corpora: {a: {fles: x, language: en}}", "corpora.a.fles: unknown key 'fles'. Did you mean 'files'"),
        ("extends: quik", "Did you mean 'quick'"),
        ("extends: mine.yaml", "extends itself"),
        ("studies: {simulation: {corpus: wikipedia-e}}", "studies.simulation.corpus: unknown corpus"),
        ("studies: {simulation: {seeds: [1, 2]}}", "at least 3"),
        ("studies: {simulation: {seeds: [1, 2, 2]}}", "listed twice"),
        (
            "studies: {simulation: {arms: {a: {poolng: {}}}}}",
            "arms.a: unknown key 'poolng'. Did you mean 'pooling'",
        ),
        (
            "studies: {simulation: {arms: {a: {pooling: {bags: true}}}}}",
            "arms.a.pooling.bags: unknown option 'bags'. Did you mean 'bag'",
        ),
        (
            "studies: {simulation: {arms: {a: {pooling: {k: many}}}}}",
            "arms.a.pooling.k: Input should be a valid integer",
        ),
        ("studies: {simulation: {arms: {a: {pooling: {until: 1}}}}}", "must return to plain bytes"),
        ("studies: {simulation: {arms: {a: {predict_subword: {boundaries: random}}}}}", "needs subword ids"),
        ("studies: {simulation: {arms: {a: {pooling: {k: 1}}}}}", "arms.a.pooling: with these options it changes"),
        ("studies: {simulation: {arms: {a: {start_flags: {until: 0}}}}}", "would never act"),
        ("studies: {simulation: {arms: {a: {start_flags: {until: 0.0001}}}}}", "would never act"),
        ("studies: {simulation: {arms: {a: {pooling: {reduce: max}}}}}", "'mean' or 'sum'"),
        ("studies: {simulation: {shape: {width: 30, layers: 1, heads: 2}}}", "no even width"),
        ("studies: {simulation: {shape: {width: 32, layers: 1, heads: 4, kv_heads: 3}}}", "kv_heads must divide"),
        ("studies: {simulation: {levels: [{steps: 9}]}}", "simulation.levels: this key is gone. Use `ladder`"),
        ("studies: {simulation: {learning_rates: {byte: 1}}}", "Use `learning_rate`"),
        ("studies: {compare: {sweep: {rates: [1, 2], seeds: 0, main_arms: true}}}", "Use `own_rates`"),
        ("studies: {compare: {own_rates: bytes}}", "bytes needs another arm's rate"),
        ("studies: {compare: {ladder: {scale: [1, 2]}, steps: 9}}", "the ladder sets `steps`"),
        ("studies: {compare: {ladder: {scales: [1, 2]}}}", "Did you mean 'scale'"),
        ("studies: {compare: {target: gone/config.json}}", "gone/config.json"),
        ("studies: {scaling: {patches: stride}}", "patches: {stride: [2, 4, 8]}"),
        ("studies: {scaling: {languages: {parallel: {}}}}", "`parallel` in each corpus"),
        ("studies: {simulation: {ladder: [{scale: 2, arms: [pooling]}]}}", "ladder.arms: unknown arm 'pooling'"),
        ("studies: {simulation: {expect: {poling: better}}}", "Did you mean 'pooling'"),
        ("studies: {scaling: {seeds: -1}}", "greater than or equal to 0"),
        ("training: {optimizer: sgb}", "Did you mean 'sgd'"),
        ("training: {betas: [0.9, 1]}", "less than 1"),
        ("corpora: {a: {git: {url: x, commit: main, files: a}, language: en}}", "40 digits"),
        ("studies: {simulation: {arms: {bytes: {pooling: {}}}}}", "anchor"),
        ("studies: {simulation: {arms: {'=cmd': {pooling: {}}}}}", "cannot be a name"),
        ("studies: {simulation: {subwords: {builder: unigram, method: merges}}}", "cannot be split by merges"),
        ("studies: {tokenizers: {builders: [bpee]}}", "Did you mean 'bpe'"),
        ("studies: {tokenizers: {builders: [bpe, bpe.py]}}", "both be called bpe"),
        ("studies: {inference: {methods: [a/mine.py, b/mine.py]}}", "both be called mine"),
        ("studies: {scaling: {budgets: [1e6]}}", "a curve needs 3"),
        ("name: ../up", "cannot be a name"),
        ("name: store", "reserved"),
        (FOUR_LINES, "no file matches notes/*.txt"),
        ("corpora: {wikipedia-en: {url: 'https://example.org/a', language: en}}", "url and sha256 go together"),
        ("corpora: {wikipedia-en: {dataset: {path: a/b, max_bytes: 9}, language: en}}", "40 digits"),
        ("a: " + "[" * 500, "nested over"),
        (BOMB, "expands to over"),
        ("a: !!python/object/apply:os.getcwd []", "could not determine a constructor"),
        ("", "is empty"),
    ],
    ids=lambda value: value[:40],
)
def test_a_mistake_is_named_before_any_work(text, message, here):
    with pytest.raises(UserError, match=re.escape(message)):
        Project(load(text, here)).plan()
    assert not (here / "results").exists()


def test_the_plan_warns_of_the_runs_that_would_repeat_their_text(here):
    write_jsonl(here / "a.jsonl", documents(3400))
    plan = cost_plan(Project(load(FOUR_LINES.replace("notes/*.txt", "a.jsonl"), here)))
    assert sorted(re.search(r"runs of (\S+)", line)[1] for line in plan["warnings"]) == ["pooling", "subwords"]


@pytest.mark.parametrize("preset", sorted(presets()))
def test_planning_imports_neither_torch_nor_numba(preset, here):
    (here / "mine.yaml").write_text(f"extends: {preset}")
    script = (
        "import sys; from bytelab.config.loading import load_config; from bytelab.pipeline.project import Project;"
        "Project(load_config('mine.yaml')).plan(); print(sorted({'torch', 'numba', 'pandas'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"


def test_the_readme_explains_every_key():
    schema, readme = json.loads(json.dumps(file_schema())), (ROOT / "config" / "README.md").read_text()
    keys = {key for section in [schema, *schema["$defs"].values()] for key in section["properties"]}
    assert [key for key in sorted(keys) if not re.search(rf"`[^`\n]*\b{key}\b[^`\n]*`", readme)] == []
