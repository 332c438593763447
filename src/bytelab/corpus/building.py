"""Builds a corpus: drop duplicates, split by source document, cut long documents, shuffle.

The text waits in a spool file and its index in SQLite, so memory does not grow with the corpus.
Hashes of the content give the order, so file names and their order do not matter.
"""

import hashlib
import json
import sqlite3
import tempfile
import unicodedata
import zipfile
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import IO

import numpy as np

from bytelab.config.records import CorpusRecord, OriginRecord, TextSplit
from bytelab.config.specs import ORIGINS, SPLITS, CorpusSpec, OriginSpec
from bytelab.corpus.documents import Document, read_documents
from bytelab.corpus.mixing import build_mixture
from bytelab.errors import UserError
from bytelab.reading import inner_suffix
from bytelab.store import Store, Workplace

MIN_DOCUMENTS = 10
MIN_BYTES = 1000
MAX_HELD_OUT_SHARE = 0.25
MAX_NAMED_FILES = 20
_NOTES = ("README", "LICENSE", "LICENCE")
_BREAKS = (b"\n\n", b"\n", b". ", b" ")


def _source_documents(spec: CorpusSpec, store: Store, changes: Counter[str]) -> Iterator[Document]:
    if spec.download and spec.member:
        with zipfile.ZipFile(store.file(spec.download)) as wheel:
            for article in json.loads(wheel.read(spec.member)).values():
                yield [article["extract"].encode()]
        return
    paths = [path for source in ([spec.download] if spec.download else spec.files) for path in store.files(source)]
    kinds = Counter(inner_suffix(path.name) for path in paths)
    usual = kinds.most_common(1)[0][0]
    # A folder brings all its files along, so the manifest names those that may be no part of the text.
    odd = [path for path in paths if inner_suffix(path.name) != usual or path.stem.upper() in _NOTES]
    changes.update(f"{path.name} read as part of the text" for path in odd[:MAX_NAMED_FILES] if len(paths) > 1)
    for path in paths:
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


def _spool(documents: Iterator[Document], spool: IO[bytes], index: sqlite3.Connection, changes: Counter[str]) -> None:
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
            "insert or ignore into documents values (?, ?, ?, 'train')", (hasher.digest(), end, size)
        ).rowcount:
            changes["duplicate documents dropped"] += 1
        end += size


def _hold_out_documents(index: sqlite3.Connection, wanted_bytes: float, limit_bytes: float) -> bool:
    """Give whole documents to the test and tuning splits, if that fills them without starving training."""
    for split in ("test", "tune"):
        size = 0
        for key, length in index.execute("select hash, size from documents where split = 'train' order by hash"):
            if size + length <= limit_bytes:
                index.execute("update documents set split = ? where hash = ?", (split, key))
                size += length
            if size >= wanted_bytes:
                break
        else:
            index.execute("update documents set split = 'train'")
            return False
    return True


def _hold_out_count(index: sqlite3.Connection, wanted: int, count: int) -> None:
    """Give that many whole documents to each split. They come from the shorter half, which spares training text."""
    if 4 * wanted > count:
        raise UserError(
            f"The corpus has {count:,} documents, too few to hold out {wanted:,} twice. "
            f"Set held_out_documents to {count // 4:,} or less, or remove it."
        )
    shorter = "select hash from documents order by size, hash limit ?"
    keys = index.execute(f"select hash from ({shorter}) order by hash limit ?", (count // 2, 2 * wanted)).fetchall()
    for number, (key,) in enumerate(keys):
        index.execute("update documents set split = ? where hash = ?", ("test" if number < wanted else "tune", key))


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


def _cut(spec: CorpusSpec, spool: IO[bytes], index: sqlite3.Connection, changes: Counter[str]) -> str:
    """Fill the table of pieces, and say how they were split."""
    count, total = index.execute("select count(*), coalesce(sum(size), 0) from documents").fetchone()
    if total < MIN_BYTES:
        raise UserError(f"The corpus has {total:,} bytes of text, and needs {MIN_BYTES:,}. Add more text.")
    wanted = min(spec.held_out_share * total, spec.max_held_out_bytes)
    if spec.held_out_documents:
        _hold_out_count(index, spec.held_out_documents, count)
        whole = True
    else:
        whole = count >= MIN_DOCUMENTS and _hold_out_documents(index, wanted, MAX_HELD_OUT_SHARE * total)
    limit = spec.document_bytes if whole else int(max(16, min(spec.document_bytes, wanted / 2)))
    position = 0
    for start, size, split in index.execute("select start, size, split from documents order by hash"):
        changes["long documents cut"] += size > limit
        for piece_start, piece in _pieces(spool, start, size, limit):
            if not whole:
                left = total - position
                split = "test" if left <= wanted else "tune" if left <= 2 * wanted else "train"
            key = hashlib.blake2b(piece, digest_size=16).digest()
            row = (key, SPLITS.index(split), piece_start, len(piece), start)
            index.execute("insert into pieces values (?, ?, ?, ?, ?)", row)
            position += len(piece)
    index.execute("create index by_split on pieces (split, hash)")
    for later, earlier in ((1, 0), (2, 0), (2, 1)):
        changes["held-out passages dropped as copies from another split"] += index.execute(
            "delete from pieces as p where split = ? and exists "
            "(select 1 from pieces where split = ? and hash = p.hash)",
            (later, earlier),
        ).rowcount
    return "by document" if whole else "into contiguous parts, for want of documents"


def _write(
    spec: CorpusSpec, spool: IO[bytes], index: sqlite3.Connection, folder: Path, changes: Counter[str]
) -> dict[str, TextSplit]:
    splits: dict[str, TextSplit] = {}
    documents = position = 0
    with (folder / "text.bin").open("wb") as text, (folder / "offsets.bin").open("wb") as offsets:
        offsets.write(bytes(8))
        for number, split in enumerate(SPLITS):
            first_document, first_byte, source_bytes = documents, position, 0
            for start, size in index.execute("select start, size from pieces where split = ? order by hash", (number,)):
                if split == "train" and spec.max_train_bytes and source_bytes >= spec.max_train_bytes:
                    changes["training bytes over max_train_bytes dropped"] += size
                    continue
                spool.seek(start)
                piece = spool.read(size)
                position += text.write(piece.decode("latin-1").encode("utf-16-le") if spec.doubled else piece)
                offsets.write(position.to_bytes(8, "little"))
                documents += 1
                source_bytes += size
            if documents == first_document:
                raise UserError(
                    f"No {split} text is left once copies of other splits' passages are dropped. "
                    "Use text that repeats itself less."
                )
            splits[split] = {"document_range": [first_document, documents], "bytes": position - first_byte}
    return splits


def _write_origins(index: sqlite3.Connection, folder: Path) -> None:
    """Number the source documents of the test passages as they first appear, so that file order does not matter."""
    numbers: dict[int, int] = {}
    rows = index.execute("select origin from pieces where split = ? order by hash", (SPLITS.index("test"),))
    np.array([numbers.setdefault(origin, len(numbers)) for (origin,) in rows], "<i8").tofile(folder / ORIGINS)


def build_corpus(spec: CorpusSpec, place: Workplace) -> CorpusRecord:
    if spec.mix:
        return build_mixture(spec, place, [find_origins(OriginSpec(part), place)["origins"] for part, _ in spec.mix])
    store, folder = place.store, place.folder
    changes: Counter[str] = Counter()
    spool_path, index_path = folder / "spool", folder / "index"
    with spool_path.open("w+b") as spool, closing(sqlite3.connect(index_path)) as index:
        index.executescript("""
            pragma journal_mode = off; pragma synchronous = off; pragma cache_size = -100000;
            create table documents (hash primary key, start, size, split) without rowid;
            create table pieces (hash, split, start, size, origin);
        """)
        documents = _source_documents(spec, store, changes)
        _spool(
            (_normalized(each, spec.normalize) for each in documents) if spec.normalize else documents,
            spool,
            index,
            changes,
        )
        split = _cut(spec, spool, index, changes)
        splits = _write(spec, spool, index, folder, changes)
        _write_origins(index, folder)
        (sources,) = index.execute("select count(*) from documents").fetchone()
    spool_path.unlink()
    index_path.unlink()
    return {"split": split, "splits": splits, "source_documents": sources, "changes": dict(+changes)}


def find_origins(spec: OriginSpec, place: Workplace) -> OriginRecord:
    """A corpus that was stored without its origins is built once more, aside, for their sake."""
    place.store.require(spec.corpus)
    with tempfile.TemporaryDirectory(dir=place.folder) as aside:
        if not (path := place.store.folder(spec.corpus) / ORIGINS).exists():
            build_corpus(spec.corpus, replace(place, folder=Path(aside)))
            path = Path(aside) / ORIGINS
        return {"origins": np.fromfile(path, "<i8").tolist()}
