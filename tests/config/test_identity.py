import json
import tarfile
from dataclasses import dataclass, replace

from samples import ROOT, bpe_tokens, small_run

from bytelab.config import identity
from bytelab.config.methods import METHODS
from bytelab.config.specs import CompressionSpec, CorpusSpec, InterventionSpec, LocalFile, Part, ScoreSpec

CORPUS = CorpusSpec((LocalFile("0" * 64, ".txt", "a.txt"),))


def test_an_id_follows_content_and_precision_but_not_paths():
    run = small_run(CORPUS)
    assert small_run(CorpusSpec((LocalFile("0" * 64, ".txt", "elsewhere/b.txt"),))).id == run.id
    others = [
        small_run(CorpusSpec((LocalFile("1" * 64, ".txt"),))),
        replace(run, seed=1),
        replace(run, precision="bf16"),
    ]
    assert len({run.id, *(other.id for other in others)}) == 4


def test_a_new_field_with_a_default_orphans_nothing(monkeypatch):
    monkeypatch.setattr(identity, "_TYPES", {})

    def spec_type(**defaults):
        return dataclass(frozen=True)(
            type("Thing", (identity.Spec,), {"__annotations__": dict.fromkeys(defaults, int), **defaults})
        )

    old, new = spec_type(a=0), spec_type(a=0, b=5)
    assert old(a=1).id == new(a=1).id != new(a=1, b=6).id


def test_raising_the_revision_of_a_builders_own_method_changes_the_ids_of_just_what_used_it(monkeypatch):
    def ids():
        own = bpe_tokens(CORPUS)
        other = replace(own, method=Part("longest-prefix"))
        used = [
            own,
            small_run(CORPUS, segmentation=own),
            ScoreSpec(CORPUS, own.vocabulary),
            CompressionSpec(own.vocabulary),
        ]
        return [spec.id for spec in (*used, other, own.vocabulary, small_run(CORPUS))]

    before = ids()
    monkeypatch.setitem(METHODS, "merges", 2)
    assert [old != new for old, new in zip(before, ids(), strict=True)] == [True] * 4 + [False] * 3


def test_a_spec_survives_its_task_file():
    run = small_run(CORPUS, interventions=(InterventionSpec(Part("end_flags"), 0.5, bpe_tokens(CORPUS)),))
    restored = identity.restore(json.loads(json.dumps(identity.dump([run]))))[run.id]
    assert (restored, restored.id, restored.corpus.files[0].path) == (run, run.id, "a.txt")
    assert "a.txt" not in json.dumps(identity.describe(CORPUS))


def test_the_records_of_format_1_still_have_the_ids_that_their_specs_give():
    """Fails when a changed default or a renamed field would orphan users' finished work."""
    with tarfile.open(ROOT / "tests/stored/format-1-results.tar.xz") as archive:
        entries = list(map(json.loads, archive.extractfile("scaling/records.jsonl")))
    specs = {(e["labels"]["role"], e["labels"]["language"]): e["record"]["spec"] for e in entries}
    doubled = {specs["entropy model", "en-x2"]["corpus"]["id"]: specs["corpus", "en"] | {"doubled": True}}
    records = doubled | {entry["id"]: entry["record"]["spec"] for entry in entries}
    # Origins came after the release. This is the id that they were first stored under, for its English corpus.
    records["a8fc2f29c0a87724"] = {"type": "OriginSpec", "corpus": {"id": "f2abd38f7354c034"}}
    # The runs on the grid need segmentations, whose records are not kept.
    needed = [i for i, spec in records.items() if not spec.get("segmentation")]
    restored = identity.restore({i: records[i] for i in needed}).values()
    assert [spec.id for spec in restored] == needed
    assert {spec.kind for spec in restored} == {"corpus", "run", "entropy", "parity", "origin"}
