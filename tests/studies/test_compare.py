"""The compare study: its plans, real tiny runs without the workflow, and verdicts on planted records."""

import json
import math
import random
import shutil
from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest
from samples import ROOT, built, bytelab, documents, write_jsonl

from bytelab import load_model
from bytelab.config.loading import from_mapping, load_config
from bytelab.corpus.text import load_text
from bytelab.errors import UserError
from bytelab.pipeline.pricing import cost_plan
from bytelab.pipeline.project import Project
from bytelab.plot.tuning import PLOTS
from bytelab.studies.catalog import study_named
from bytelab.studies.compare.analysis import measured
from bytelab.studies.findings import Result
from bytelab.studies.labels import Labels, Role
from bytelab.studies.measured import effects_table
from bytelab.studies.planning import point_name
from bytelab.train.learner import Learner

BPE = {"builder": "bpe", "size": 300}
EVERY_KIND = {
    "bytes": {},
    "bpe": {"tokenizer": BPE},
    "dropout": {"tokenizer": BPE | {"dropout": 0.3}},
    "sampled": {"tokenizer": {"builder": "unigram", "size": 300, "sampling": 0.5}},
    "spelling": {"tokenizer": BPE, "interventions": {"spelling.py": {}}},
    "flagged-bpe": {"tokenizer": BPE, "interventions": {"end_flags": {"boundaries": {"size": 330}}}},
    "flags": {"interventions": {"end_flags": {"boundaries": BPE}}},
    "head": {"interventions": {"predict_subword": {"boundaries": BPE}}},
    "pooling": {"interventions": {"pooling": {}}},
    "words": {"interventions": {"word_attention.py": {}}},
    "muon": {"optimizer": "muon"},
    "wide": {"shape": {"width": 24, "layers": 1, "heads": 2}},
    "entropy": {"patches": {"entropy": 3}},
    "latent-words": {"patches": "whitespace", "interventions": {"word_attention.py": {}}},
    "hnet": {"family": "hnet.py"},
}


@pytest.fixture(autouse=True)
def lab(here):
    shutil.copytree(ROOT / "examples", here, dirs_exist_ok=True)
    write_jsonl(here / "text.jsonl", documents())
    write_jsonl(here / "other.jsonl", [text.upper() for text in documents(seed=100)])


def project_of(**settings):
    small = {"scale": 1, "steps": 200, "context_bytes": 32, "batch_rows": 4, "learning_rate": 0.01}
    corpora = {name: {"files": f"{name}.jsonl", "language": name} for name in ("text", "other")}
    config = {
        "name": "mine",
        "corpora": corpora
        | {"lower": corpora["text"] | {"normalize": "lower"}, "both": {"mix": {"text": 1, "other": 3}}},
        "training": {"width_per_scale": 16, "eval_bytes": 3000, "curve_points": 1},
        "studies": {
            "compare": {"corpus": "text", "seeds": 0, "entropy_model": small, "equal": "flops"} | small | settings
        },
    }
    return Project(from_mapping(config))


def finish(project, roles=tuple(Role)):
    """Build round after round, as the workflow does."""
    for number in range(len(project.rounds("compare"))):
        for entry in project.rounds("compare")[number]:
            if entry.labels.role in roles:
                built(entry.spec, project.store)
    return [entry for _, entry in project.plan().studies["compare"].entries]


def record_of(project, spec):
    return project.planner.outcome(spec) if spec.kind == "run" else project.store.record(spec)


def arm_records(project):
    entries = finish(project, [Role.PUBLISHED, Role.SEGMENTATION, Role.ARM])
    return {entry.labels.arm: project.planner.outcome(entry.spec) for entry in entries if entry.labels.role == Role.ARM}


def analysed(project):
    results = [Result(e.spec.kind, e.spec.id, e.labels, record_of(project, e.spec)) for e in finish(project)]
    return study_named("compare", project.config).analyse(results)


def test_on_random_text_no_arm_beats_the_entropy_and_all_spend_the_same_flops(here):
    rng = random.Random(0)
    write_jsonl(here / "text.jsonl", ["".join(rng.choices("abc ", k=1000)) for _ in range(200)])
    records = arm_records(project_of(arms=EVERY_KIND))
    # Over 3,000 bytes, a model that knows nothing more than the entropy of 2 bits is lucky by far less than this.
    assert {arm: record["bpb"] for arm, record in records.items() if record["bpb"] < 2 - 0.005} == {}
    assert records["bytes"]["bpb"] < 2.05
    for arm, record in records.items():
        assert record["flops"] == pytest.approx(records["bytes"]["flops"], rel=0.01), arm


@pytest.mark.parametrize("equal", ["bytes", "steps"])
def test_arms_can_share_text_or_steps_instead(equal):
    arms = {name: EVERY_KIND[name] for name in ("bytes", "bpe", "pooling")} | {"rows": {"batch_rows": 2}}
    records = arm_records(project_of(arms=arms, equal=equal))
    assert [record[equal] for record in records.values()] == pytest.approx([records["bytes"][equal]] * 4, rel=0.02)


def test_hnet_reaches_the_rate_that_it_aims_at():
    project = project_of(
        arms={"hnet": {"family": {"hnet.py": {"bytes_per_chunk": 4, "ratio_weight": 0.3}}}},
        scale=2,
        steps=500,
        batch_rows=8,
        context_bytes=64,
    )
    assert analysed(project).tables["arms"].bytes_per_piece[0] == pytest.approx(4, rel=0.1)


def test_a_mixture_keeps_its_shares_and_each_part_is_scored_apart():
    project = project_of(corpus="both", arms={"a": {}, "b": {"learning_rate": 0.001}}, steps=20, seeds=[0, 1, 2])
    effects = analysed(project).tables["effects"]
    assert list(effects)[:5] == ["arm", "measure", "estimate", "low", "high"]
    assert list(effects.measure) == ["bpb", "text", "other"]
    whole, of_text, of_other = effects.estimate
    assert min(of_text, of_other) < whole < max(of_text, of_other)
    both, text, other = (project.planner.corpora[name] for name in ("both", "text", "other"))
    for split in ("train", "tune", "test"):
        mixed, ours, theirs = (list(load_text(project.store, corpus, split)) for corpus in (both, text, other))
        assert len(set(mixed)) == len(mixed) and set(mixed) <= {*ours, *theirs} and set(mixed) & set(ours)
    for head in (10_000, math.inf):
        mixed = list(load_text(project.store, both, "train").head(head))
        assert sum(len(each) for each in mixed if each.isupper()) / sum(map(len, mixed)) == pytest.approx(
            0.75, abs=0.03
        )


def test_an_arm_equal_to_the_baseline_is_the_same_run_and_no_evidence():
    project = project_of(arms={"a": {}, "b": {"optimizer": "AdamW"}}, expect={"b": "same"}, steps=5, seeds=[0, 1, 2])
    findings = analysed(project)
    assert len(list(project.store.root.glob("runs/*"))) == 3
    assert [(claim.verdict, claim.reason) for claim in findings.claims] == [
        ("not measured", "it is the same run as the baseline")
    ]
    (row,) = findings.tables["effects"].itertuples()
    assert row.same_run and math.isnan(row.estimate) and not row.equivalent


def test_a_tokenizer_that_changes_the_text_trains_only_on_a_corpus_that_is_normalised_for_all(here):
    from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers

    names = sorted(pre_tokenizers.ByteLevel.alphabet())
    lower = Tokenizer(models.BPE({name: index for index, name in enumerate(names)}, []))
    lower.normalizer, lower.decoder = normalizers.Lowercase(), decoders.ByteLevel()
    lower.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    lower.save("lower.json")
    arms = {"bytes": {}, "lower": {"tokenizer": "lower.json"}}
    with pytest.raises(UserError, match=r"changes or loses '[A-Z]'.*normalize"):
        arm_records(project_of(arms=arms, steps=2))
    project = project_of(arms=arms, steps=2, corpus="lower")
    assert all(record["bpb"] for record in arm_records(project).values())
    assert all(each.islower() for each in load_text(project.store, project.planner.corpora["lower"], "test"))


def test_an_arm_has_its_own_sweep():
    project = project_of(arms={"a": {}, "b": {"sweep": {"rates": [1e-6, 0.02], "seeds": 5}}}, steps=10)
    findings = analysed(project)
    assert list(findings.tables["arms"].trained_at_rate) == [0.01, 0.02]
    assert "edge of the sweep" in findings.notes[0]
    sweep = findings.tables["sweep"]
    assert (list(sweep.arm), list(sweep.learning_rate)) == (["b", "b"], [1e-6, 0.02])
    assert list(sweep.chosen_rate) == [0.02, 0.02]
    (panel,) = PLOTS["sweep"].draw(sweep).axes
    assert [list(line.get_xdata()) for line in panel.lines if line.get_marker() == "*"] == [[0.02]]


def test_plan_says_first_that_a_large_head_leaves_too_few_steps():
    project = project_of(arms={"bytes": {}, "large": {"tokenizer": BPE | {"size": 100_000}}})
    (warning,) = (each for each in cost_plan(project)["warnings"] if "too few" in each)
    assert "large gets about" in warning and "100,000 outputs" in warning


def test_a_config_that_gives_arms_inherits_none(here):
    (here / "mine.yaml").write_text("extends: subwords.yaml\nstudies: {compare: {arms: {a: , b: {scale: 1}}}}")
    settings = load_config("mine.yaml").studies.compare
    assert (list(settings.arms), settings.expect, settings.tokenizer["size"]) == (["a", "b"], {}, 1024)


def test_a_dotted_key_of_the_grid_reaches_into_a_plug_ins_options():
    project = project_of(
        arms={"bytes": {}, "words": EVERY_KIND["words"]}, grid={"interventions.word_attention.py.words": [1, 3]}
    )
    runs = [entry.spec for entry in project.rounds("compare")[-1] if entry.labels.arm in ("bytes", "words")]
    assert [[each.part.options for each in run.interventions] for run in runs] == [
        [],
        [{"words": 1}],
        [],
        [{"words": 3}],
    ]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"baseline": "byte"}, "Did you mean 'bytes'"),
        ({"grid": {"scael": [1]}}, "Did you mean 'scale'"),
        ({"grid": {"tokenizer.size": [300]}}, "would change nothing"),
        ({"grid": {"scale": [-1]}}, "greater than 0"),
        ({"tokenizer": "bpe"}, "builder: bpe, size"),
        ({"tokenizer": {"builder": "bpe", "sise": 300}}, "Did you mean 'size'"),
        ({"tokenizer": {"builder": "unigram", "size": 300, "dropout": 0.1}}, "cannot be split by dropout"),
        ({"family": "latent"}, "takes bytes and `patches`"),
        ({"family": {"hnet.py": {"chunk": 3}}}, "Did you mean 'bytes_per_chunk'"),
        ({"optimizer": "sgd", "optimizer_options": {"nesterow": True}}, "nesterow"),
        ({"evaluate": {"corpora": "othr"}}, "Did you mean 'other'"),
    ],
)
def test_a_mistake_is_named_before_any_work(settings, message):
    with pytest.raises(UserError, match=message):
        project_of(arms={"bytes": {}}, **settings).plan()


PLUGIN = """from dataclasses import dataclass
from bytelab import Intervention

@dataclass(frozen=True)
class Mine(Intervention):
    %s
"""


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("def embedd(self, x, batch, weights): return 2 * x", "Did you mean 'embed'"),
        ("def change_inputs(self, x, batch, weights): return 2 * x", "Did you mean 'embed'"),
        ("def attention_mask(self, mask, rows): return ~mask", "Did you mean 'attention'"),
        ("trainig_only = True", "Did you mean 'training_only'"),
        ("def embed(self, x, batch, weights): return 1 * x", "changes neither"),
        ("def attention(self, allowed, batch): return allowed | ~allowed", "changes neither"),
        ("def after_block(self, x, layer, batch, weights): return 2 * x if layer == 7 else x", "changes neither"),
    ],
)
def test_a_plug_in_that_would_give_a_false_null_is_stopped_before_the_study_trains(body, message, here):
    from bytelab.train.checking import findings, spec_to_check

    (here / "mine.py").write_text(PLUGIN % body)
    project = project_of(arms={"bytes": {}, "mine": {"interventions": {"mine.py": {}}}})
    with pytest.raises(UserError, match=message):
        finish(project)
    assert not any(project.store.root.glob("runs/*"))
    with pytest.raises(UserError, match=message):
        raise UserError(" ".join(found for _, passed, found in findings(spec_to_check("mine.py", {})) if not passed))


FAMILY = """
from dataclasses import dataclass
import torch
from torch import nn
from bytelab import Family, Stack

class Network(nn.Module):
    def __init__(self, model):
        super().__init__()
        self.embedding, self.blocks = nn.Embedding(model.inputs, model.width), Stack(model.width, 1, model.heads)
        self.head = nn.Linear(model.width, model.inputs, bias=False)
        %s

    def forward(self, x, context):
        return self.blocks(%s, context)

@dataclass(frozen=True)
class Mine(Family):
    def build(self, model, slots):
        return Network(model)

    def flops(self, model, positions, patches):
        return Stack.flops(model.width, 1, positions) + 6 * positions * model.width * model.inputs
"""
FLAGS = "uses_boundaries = True\n    def embed(self, x, batch, weights): return x + batch.pieces.input_ends[..., None]"


@pytest.mark.parametrize(
    ("code", "arm", "is_refused"),
    [
        (PLUGIN % "def embed(self, x, batch, weights): return x + x.roll(-1, 1)", {}, True),
        (PLUGIN % "def embed(self, x, batch, weights): return x - x.mean(1, keepdim=True)", {"tokenizer": BPE}, True),
        (PLUGIN % "def embed(self, x, batch, weights): return x + x.cumsum(1)", {"tokenizer": BPE}, False),
        (PLUGIN % FLAGS, {"interventions": {"mine.py": {"boundaries": BPE}}}, True),
        (PLUGIN % FLAGS, {"interventions": {"mine.py": {"boundaries": "whitespace"}}}, False),
        (PLUGIN % f"reads_ahead = True\n    {FLAGS}", {"interventions": {"mine.py": {"boundaries": BPE}}}, False),
        (FAMILY % ("", "x + x.flip(1)"), {"family": "mine.py", "interventions": {}}, True),
        (FAMILY % ("", "x"), {"family": "mine.py", "interventions": {}}, False),
    ],
    ids=range(8),
)
def test_a_plug_in_that_reads_ahead_as_its_arm_has_it_is_refused_unless_it_says_so(code, arm, is_refused, here):
    (here / "mine.py").write_text(code)
    project = project_of(steps=2, equal="steps", arms={"mine": {"interventions": {"mine.py": {}}} | arm})
    with pytest.raises(UserError, match="reads ahead") if is_refused else nullcontext():
        finish(project, [Role.TRIAL, Role.ARM])
    assert any(project.store.root.glob("runs/*")) != is_refused


def test_weights_that_a_family_loads_stay_and_the_others_are_drawn_as_ours(here):
    loaded = "self.embedding.weight.data[:9] = 0.25; nn.init.constant_(self.blocks[0].gate.weight, 0.5)"
    models = []
    for code in (loaded, ""):
        (here / "mine.py").write_text(FAMILY % (code, "x"))
        run = project_of(arms={"mine": {"family": "mine.py"}}).rounds("compare")[-1][0].spec
        models.append(Learner(run).model)
    warm, cold = models
    assert (warm.embedding.weight[:9] == 0.25).all() and (warm.blocks[0].gate.weight == 0.5).all()
    assert warm.embedding.weight[9:].equal(cold.embedding.weight[9:]) and cold.embedding.weight.std() < 0.5


def test_weights_that_a_family_ties_stay_tied_through_checkpoints_and_loading(here):
    from bytelab.train.checking import findings, spec_to_check

    (here / "mine.py").write_text(FAMILY % ("self.head.weight = self.embedding.weight", "x"))
    project = project_of(steps=30, arms={"mine": {"family": "mine.py"}})
    run = project.rounds("compare")[-1][0].spec
    assert built(run, project.store, checkpoint_seconds=0)["status"] == "done"
    module = load_model(project.store.folder(run)).module
    assert module.head.weight is module.embedding.weight
    assert [name for name, passed, _ in findings(spec_to_check("mine.py", {})) if not passed] == []


def test_names_stay_apart_however_alike_they_are(here):
    (here / "mine.yaml").write_text("studies: {compare: {arms: {1.1: {}, 1.10: {scale: 1.10}}, baseline: 1.10}}")
    settings = load_config("mine.yaml").studies.compare
    assert (settings.baseline, settings.arms["1.10"].scale) == ("1.10", 1.1)
    assert point_name("a..b", scale=2) != point_name("a..b.", scale=2)


def test_a_grid_too_large_to_plan_is_refused_by_its_count():
    grid = {key: list(range(8, 108)) for key in ("steps", "batch_rows", "context_bytes")}
    with pytest.raises(UserError, match="1,000,000 runs"):
        project_of(arms={"a": {}}, grid=grid).plan()


def test_the_whole_workflow_supports_a_true_hypothesis_and_contradicts_a_false_one(here):
    write_jsonl(here / "text.jsonl", documents(400))
    arms = {"slow": {"learning_rate": 1e-4}, "fast": {}, "slower": {"learning_rate": 1e-5}}
    compare = {"corpus": "text", "scale": 0.5, "steps": 60, "context_bytes": 16, "arms": arms}
    config = {
        "corpora": {"text": {"files": "text.jsonl", "language": "en", "held_out_share": 0.25}},
        "training": {"curve_points": 1},
        "studies": {"compare": compare | {"expect": {"fast": "better", "slower": "better"}}},
    }
    (here / "mine.yaml").write_text(json.dumps(config))
    bytelab("run", "mine.yaml")
    assert list(pd.read_csv(here / "results/mine/claims.csv").verdict) == ["supported", "contradicted"]


@pytest.mark.slow
def test_an_idle_plug_in_ends_the_command_with_its_message(here):
    (here / "mine.py").write_text(PLUGIN % "def embed(self, x, batch, weights): return x")
    compare = {"corpus": "text", "arms": {"bytes": {}, "mine": {"interventions": {"mine.py": {}}}}}
    config = {"corpora": {"text": {"files": "text.jsonl", "language": "en"}}, "studies": {"compare": compare}}
    (here / "mine.yaml").write_text(json.dumps(config))
    assert "changes neither" in bytelab("run", "mine.yaml", cwd=here, code=2).stderr
    assert not (here / "results/store/runs").exists()


def test_a_state_between_blocks_can_be_changed_in_every_family(here):
    (here / "mine.py").write_text(PLUGIN % "def after_block(self, x, layer, batch, weights): return x.flip(-1)")
    kinds = {name: EVERY_KIND[name] for name in ("bytes", "bpe", "entropy", "hnet")}
    project = project_of(arms=kinds, interventions={"mine.py": {}})
    assert sum(entry.labels.role == Role.TRIAL for entry in finish(project, [Role.SEGMENTATION, Role.TRIAL])) == 4


def test_intervals_cover_on_simulated_runs():
    """Seeds share noise between arms, as real ones do."""
    project = project_of(arms={"a": {}, "b": {"scale": 2}}, steps=3, equal="steps", seeds=[0, 1, 2])
    entries, rng, covered = finish(project), np.random.default_rng(0), 0
    records = [record_of(project, entry.spec) for entry in entries]
    for _ in range(100):
        shared = rng.normal(2, 0.1, 3)
        results = [Result("corpus", "text", Labels(Role.CORPUS, "text"), None)]
        for entry, record in zip(entries, records, strict=True):
            if entry.labels.role == Role.ARM:
                bpb = shared[entry.labels.seed] + (rng.normal(0.05, 0.03) if entry.labels.arm == "b" else 0)
                results.append(Result("run", entry.spec.id, entry.labels, record | {"bpb": bpb}))
        (row,) = effects_table(measured(results), [], "a", results, project.config).itertuples()
        covered += row.low < 0.05 < row.high
    assert 90 <= covered <= 99


def test_a_further_comparison_is_inherited_and_checked_like_the_first():
    def extended(**settings):
        return from_mapping({"name": "mine", "extends": "reference", "studies": {"compare-vocabularies": settings}})

    assert extended(seeds=[7]).settings_of("compare-vocabularies").expect["bpe-8k"] == "better"
    own = extended(arms={"bytes": {}}).settings_of("compare-vocabularies")
    assert (list(own.arms), own.expect, own.corpus) == (["bytes"], {}, "novels-en")
    with pytest.raises(UserError, match=r"studies\.compare-vocabularies\.step\b.*steps"):
        extended(step=100)
    with pytest.raises(UserError, match=r"studies\.compare-vocabularies\.baseline"):
        Project(extended(baseline="nobody")).plan()
    with pytest.raises(UserError, match="both be called compare-vocabularies"):
        from_mapping(
            {"name": "mine", "extends": "reference", "studies": ["compare-vocabularies", "compare-vocabularies.py"]}
        )
