"""The first half of building a corpus: some of its files are read, cut into passages, and sorted by their hashes.

The text waits in a spool file and its index in SQLite, so memory does not grow with the text.
"""

import hashlib
import json
import sqlite3
import struct
import unicodedata
import zipfile
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from itertools import chain
from pathlib import Path
from typing import IO, NamedTuple, cast

from bytelab.config.records import ShardRecord
from bytelab.config.specs import CorpusSpec, LocalFile, ShardSpec
from bytelab.corpus.documents import Document, read_documents
from bytelab.store import Store, Workplace

_BREAKS = (b"\n\n", b"\n", b". ", b" ")
_DOCUMENT = struct.Struct("<16sq")  # its hash and its size
_PASSAGE = struct.Struct("<16s16sqi")  # the fields of a `Passage`, with the size of its text, which follows
_BUFFER_BYTES = 1 << 18


class Passage(NamedTuple):
    hash: bytes
    document: bytes  # the hash of the one that it was cut from
    offset: int  # in that
    text: bytes


def _source_documents(shard: ShardSpec, store: Store, changes: Counter[str]) -> Iterator[Document]:
    """Files are dealt to the shards in turn."""
    spec, own = cast(CorpusSpec, shard.whole), slice(shard.index, None, shard.count)
    files: list[Path] | list[LocalFile] = store.files(spec.download) if spec.download else list(spec.files)
    for file in files[own]:
        path = file if isinstance(file, Path) else store.file(file)
        if spec.member:
            with zipfile.ZipFile(path) as wheel:
                yield from ([each["extract"].encode()] for each in json.loads(wheel.read(spec.member)).values())
        else:
            yield from read_documents(path, spec.reading, changes)


def _normalized(document: Document, steps: tuple[str, ...]) -> Iterator[bytes]:
    """A block's last word waits for the next block, which may go on with an accent."""
    held = ""
    for block in chain(document, [b""]):
        text = held + block.decode()
        cut = max(text.rfind(" "), text.rfind("\n"), len(text) - 1000, 0) if block else len(text)
        text, held = text[:cut], text[cut:]
        for step in steps:
            text = text.lower() if step == "lower" else unicodedata.normalize("NFC" if step == "nfc" else "NFKC", text)
        yield text.encode()


def _spool(documents: Iterator[Document], spool: IO[bytes], index: sqlite3.Connection) -> Counter[str]:
    changes: Counter[str] = Counter()
    end = 0
    for document in documents:
        hasher, size, blank = hashlib.blake2b(digest_size=16), 0, True
        for block in document:
            hasher.update(block)
            size += spool.write(block)
            blank = blank and not block.strip()
        if blank:
            changes["empty documents dropped"] += 1
        elif not index.execute(
            "insert or ignore into documents values (?, ?, ?)", (hasher.digest(), end, size)
        ).rowcount:
            changes["duplicate documents dropped"] += 1
        end += size
    return changes


def cut_point(window: bytes, limit: int) -> int:
    """Where a piece of at most `limit` bytes ends: at a paragraph, else a line, a sentence, a word, a character."""
    if len(window) <= limit:
        return len(window)
    for mark in _BREAKS:
        if (found := window.rfind(mark, limit // 8, limit)) >= 0:
            return found + len(mark)
    return next(end for end in range(limit, 0, -1) if window[end] & 0xC0 != 0x80)


def _pieces(spool: IO[bytes], start: int, size: int, limit: int) -> Iterator[tuple[int, bytes]]:
    end = start + size
    while start < end:
        spool.seek(start)
        window = spool.read(min(limit + 1, end - start))
        piece = window[: cut_point(window, limit)]
        yield start, piece
        start += len(piece)


def scan(shard: ShardSpec, store: Store, folder: Path, passage_bytes: int) -> Counter[str]:
    """Write the shard's two files, and count what was dropped or altered."""
    normalize, changes = cast(CorpusSpec, shard.whole).normalize, Counter[str]()
    documents = _source_documents(shard, store, changes)
    with (folder / "spool").open("w+b") as spool, closing(sqlite3.connect(folder / "index")) as index:
        index.executescript("""
            pragma journal_mode = off; pragma synchronous = off; pragma cache_size = -100000;
            create table documents (hash primary key, start, size) without rowid;
            create table passages (hash, document, offset, size, start);
        """)
        changes.update(_spool((_normalized(d, normalize) for d in documents) if normalize else documents, spool, index))
        with (folder / "documents.bin").open("wb") as file:
            for document, first, size in index.execute("select * from documents order by hash"):
                file.write(_DOCUMENT.pack(document, size))
                for start, text in _pieces(spool, first, size, passage_bytes):
                    row = (hashlib.blake2b(text, digest_size=16).digest(), document, start - first, len(text), start)
                    index.execute("insert into passages values (?, ?, ?, ?, ?)", row)
        with (folder / "passages.bin").open("wb") as file:
            for *header, start in index.execute("select * from passages order by hash, rowid"):
                spool.seek(start)
                file.write(_PASSAGE.pack(*header) + spool.read(header[-1]))
    (folder / "spool").unlink()
    (folder / "index").unlink()
    return changes


def scan_shard(shard: ShardSpec, place: Workplace) -> ShardRecord:
    try:
        return {"changes": scan(shard, place.store, place.folder, cast(CorpusSpec, shard.whole).document_bytes)}
    except sqlite3.OperationalError as error:  # as on a full disk
        raise OSError(f"cannot write {place.folder / 'index'}: {error}") from None


def scanned_documents(folder: Path) -> Iterator[tuple[bytes, int]]:
    with (folder / "documents.bin").open("rb") as file:
        while block := file.read(_DOCUMENT.size * 1024):
            yield from _DOCUMENT.iter_unpack(block)


def scanned_passages(folder: Path) -> Iterator[Passage]:
    with (folder / "passages.bin").open("rb", _BUFFER_BYTES) as file:
        while header := file.read(_PASSAGE.size):
            own_hash, document, offset, size = _PASSAGE.unpack(header)
            yield Passage(own_hash, document, offset, file.read(size))
