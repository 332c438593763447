import bz2
import csv
import gzip
import io
import json
import lzma
from collections import Counter

import pandas as pd
import pytest
import zstandard

from bytelab import reading
from bytelab.config.specs import Reading
from bytelab.corpus.documents import read_documents
from bytelab.errors import UserError
from bytelab.studies.sources import matching_files

TEXTS = ['Café, "two"\nlines', "null", "a;b — c\u2028d"]
JSONL = "".join(json.dumps({"id": 1, "text": text}, ensure_ascii=False) + "\n" for text in TEXTS)
PACKERS = {"gz": gzip.compress, "bz2": bz2.compress, "xz": lzma.compress, "zst": zstandard.compress}


def read(path, content, changes=None, **options):
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    found = read_documents(path, Reading(**options), Counter() if changes is None else changes)
    return [b"".join(document).decode() for document in found]


def table(delimiter, title=""):
    rows = io.StringIO()
    csv.writer(rows, delimiter=delimiter).writerows([["ID", " Text"], *enumerate(TEXTS), []])
    return title + rows.getvalue()


FORMS = {
    "a.jsonl": JSONL,
    "bom.jsonl": JSONL.encode("utf-8-sig"),
    "utf16.jsonl": JSONL.encode("utf-16"),
    "utf32.jsonl": JSONL.encode("utf-32"),
    "crlf.jsonl": JSONL.replace("\n", "\r\n"),
    "cr.jsonl": JSONL.replace("\n", "\r"),
    "CAPITALS [1].JSONL": "\n" + JSONL + '\n{"text": null}\n{"id": 2}',
    **{f"a.jsonl.{suffix}": pack(JSONL.encode()) for suffix, pack in PACKERS.items()},
    "frames.jsonl.zst": zstandard.compress(JSONL.encode()[:20]) + zstandard.compress(JSONL.encode()[20:]),
    "a.csv": table(","),
    "titled.csv": table(";", "My texts\n\n"),
    "a.tsv": table("\t"),
    "a.parquet": pd.DataFrame({"text": [*TEXTS, None]}).to_parquet(),
    "a.parquet.gz": gzip.compress(pd.DataFrame({"Text": TEXTS}).to_parquet()),
}


@pytest.mark.parametrize("name", FORMS)
@pytest.mark.parametrize("block_bytes", [17, 1 << 20])
def test_every_unambiguous_form_gives_the_clean_documents(name, block_bytes, tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "BLOCK_BYTES", block_bytes)
    assert read(tmp_path / name, FORMS[name]) == TEXTS


def test_what_was_dropped_or_changed_is_counted(tmp_path):
    changes = Counter()
    read(tmp_path / "a.jsonl", '{"text": "a"}\r\n\r\n{"text": null}\n{}\n', changes)
    assert changes == {"CRLF read as LF": 2, "blank lines dropped": 1, "rows without text dropped": 2}


def test_a_stated_encoding_is_used(tmp_path):
    assert read(tmp_path / "a.txt", "é\r\n€".encode("cp1252"), encoding="cp1252") == ["é\n€"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", "one\ntwo é\n".encode("cp1252"), "a.txt, line 2: not valid utf-8.*encoding: cp1252"),
        ("a.txt", "plain words in a row".encode("utf-16-le"), "looks like UTF-16.*utf-16-le"),
        ("a.jsonl", '{"text": "a"}\n{"text": \n', "line 2: not a JSON object"),
        ("a.jsonl", '{"body": "a"}\n', r"found: body.*--column"),
        ("a.jsonl", '{"text": 3}\n', "line 1: 'text' holds int"),
        ("a.jsonl", '{"text": "\\ud800"}\n', "surrogate"),
        ("a.jsonl", "[" * 100_000, "nested too deep"),
        ("a.csv", "body,id\na,1\n", r"no column text.*found: body, id"),
        ("a.csv", "text\none, two\n", "line 2: more cells"),
        ("a.csv", 'text\n"open\n', "Check the quotes"),
        ("a.parquet", "PAR1 no", "not a whole Parquet file"),
        ("a.txt", b"PK\x03\x04", "zip archive"),
        *((f"a.txt.{suffix}", pack(JSONL.encode() * 50)[:-12], "cut short") for suffix, pack in PACKERS.items()),
    ],
    ids=lambda value: str(value)[:20],
)
def test_the_rest_gets_a_message_with_the_place_and_the_fix(name, content, message, tmp_path):
    with pytest.raises(UserError, match=message):
        read(tmp_path / name, content)


def test_patterns_find_capitals_brackets_and_folders(here):
    (here / "my [old] notes").mkdir()
    names = [f"my [old] notes/{name}" for name in ("A.TXT", "b [1].txt")]
    for name in names:
        (here / name).write_text("x")
    assert matching_files("*/*.txt", "") == matching_files("my [old] notes", "") == names
    assert matching_files("my [old] notes/*.txt", "") == names
    assert matching_files(names[1], "") == names[1:]
