"""The real git, on a repository on disk that stands in for a remote one through `insteadOf`."""

import subprocess

import pytest
from samples import built, documents

from bytelab.config.schema import Corpus, Resource
from bytelab.config.specs import SPLITS
from bytelab.corpus.text import load_text
from bytelab.errors import UserError
from bytelab.studies.sources import corpus_spec, resource_spec

URL, TEXTS = "https://git.invalid/lab/books", documents(12)


@pytest.fixture
def source(tmp_path, monkeypatch):
    """Its `git:` settings for some globs. The file other.bin is listed in the commit, but cannot be fetched."""
    folder, settings = tmp_path / "remote", tmp_path / "gitconfig"
    settings.write_text(
        f'[url "file://{folder}"]\ninsteadOf = {URL}\n[uploadpack]\nallowFilter = true\nallowAnySHA1InWant = true\n'
        "[user]\nname = test\nemail = test@git.invalid\n[core]\nautocrlf = true\nsafecrlf = false\n"
    )
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(settings))

    def git(*arguments):
        return subprocess.check_output(["git", *arguments], cwd=folder, text=True).strip()

    (folder / "books/deep").mkdir(parents=True)
    for number, text in enumerate(TEXTS):
        (folder / f"books/livre é[{number}].txt").write_text(text)
    (folder / "books/deep/notes.txt").write_text("one\ntwo\n")
    (folder / "books/link.txt").symlink_to("deep/notes.txt")
    (folder / "other.bin").write_text("never fetched")
    (folder / "large.csv").write_text("version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n")
    for arguments in (["init", "-q"], ["add", "."], ["commit", "-qm", "first"]):
        git(*arguments)
    commit, blob = git("rev-parse", "HEAD"), git("rev-parse", "HEAD:other.bin")
    (folder / "books/later.txt").write_text("not in that commit")
    git("add", ".")
    git("commit", "-qm", "second")
    (folder / ".git/objects" / blob[:2] / blob[2:]).unlink()
    return lambda *files, **changes: {"url": URL, "commit": commit, "files": list(files)} | changes


def corpus(git, store):
    return corpus_spec(Corpus(language="en", git=git), "", store.root)


def test_a_corpus_holds_just_the_matching_files_of_that_commit(source, store):
    spec = corpus(source("books/*.txt"), store)
    built(spec, store)
    assert sorted(piece.decode() for split in SPLITS for piece in load_text(store, spec, split)) == sorted(TEXTS)
    assert len(list(store.folder(spec.download).iterdir())) == len(TEXTS) + 3


def test_a_data_file_is_one_file_with_its_own_bytes(source, store):
    one, many = (resource_spec(Resource(git=source(glob)), "", store.root) for glob in ("**/notes.txt", "books"))
    for spec in (one, many):
        built(spec, store)
    assert store.file(one).read_bytes() == b"one\ntwo\n"
    with pytest.raises(UserError, match="matches 13 files"):
        store.file(many)


def test_the_id_covers_the_commit_and_the_globs_but_not_the_mirror(source, store):
    first, mirrored, *others = (
        corpus(git, store).id
        for git in (source("a", "b"), source("b", "a", url="elsewhere"), source("a"), source("a", "b", commit="1" * 40))
    )
    assert first == mirrored not in others


@pytest.mark.parametrize(
    ("glob", "changes", "message"),
    [
        ("books/*.md", {}, "no file that matches books/"),
        ("../*", {}, "leaves the repository"),
        ("large.csv", {}, "Git LFS"),
        ("books", {"commit": "1" * 40}, "git.commit"),
        ("books", {"url": "no/such/folder"}, "git.url"),
    ],
)
def test_a_mistake_is_named_and_leaves_nothing_in_the_store(glob, changes, message, source, store):
    spec = corpus(source("books/deep", glob, **changes), store)
    with pytest.raises(UserError, match=message):
        built(spec, store)
    assert not store.folder(spec.download).exists()
