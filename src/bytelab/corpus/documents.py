"""Reads documents from text, JSON Lines, CSV and Parquet files, in bounded memory."""

import json
import shutil
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from bytelab.config.specs import Reading
from bytelab.errors import UserError, unknown
from bytelab.reading import COMPRESSED_SUFFIXES, inner_suffix, open_bytes, text_blocks, text_lines
from bytelab.tables import read_rows

Document = Iterable[bytes]  # in blocks, since one can be larger than memory
_FORMATS = {
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "jsonl",
    ".csv": "csv",
    ".tsv": "csv",
    ".parquet": "parquet",
}
_COLUMN_FIX = "Name the right one: `column: NAME` in a corpus, or --column NAME."


def read_documents(path: Path, reading: Reading, changes: Counter[str]) -> Iterator[Document]:
    """Each document of a file as UTF-8. `changes` counts what was dropped or altered on the way."""
    file_format = reading.format or _FORMATS.get(inner_suffix(path.name), "text")
    if file_format == "text":
        if reading.documents == "line":
            yield from ([line.encode()] for line in text_lines(path, reading.encoding, changes))
        else:
            yield (block.encode() for block in text_blocks(path, reading.encoding, changes))
        return
    readers = {"jsonl": _jsonl_cells, "csv": _csv_cells, "parquet": _parquet_cells}
    if file_format not in readers:
        raise unknown("format", file_format, ["text", *readers])
    for where, cell in readers[file_format](path, reading, changes):
        if cell is None:
            changes["rows without text dropped"] += 1
        elif not isinstance(cell, str):
            raise UserError(f"{path}, {where}: {reading.column!r} holds {type(cell).__name__}, not text. {_COLUMN_FIX}")
        else:
            try:
                yield [cell.encode()]
            except UnicodeEncodeError:
                raise UserError(
                    f"{path}, {where}: the text holds half of a surrogate pair, which is no character. Remove it."
                ) from None


def _find_column(names: Iterable[str], column: str) -> str | None:
    names = list(names)
    return column if column in names else next((n for n in names if n.strip().lower() == column.lower()), None)


def _jsonl_cells(path: Path, reading: Reading, changes: Counter[str]) -> Iterator[tuple[str, Any]]:
    first_keys, found = None, False
    for number, line in enumerate(text_lines(path, reading.encoding, changes), 1):
        if line.isspace():
            changes["blank lines dropped"] += 1
            continue
        try:
            row = json.loads(line, strict=False)
        except (ValueError, RecursionError) as error:
            row = getattr(error, "msg", "nested too deep or a number too long")
        if not isinstance(row, dict):
            raise UserError(
                f"{path}, line {number}: not a JSON object ({str(row)[:60]}). JSON Lines has one object to a line; "
                "for plain text, give `format: text` in a corpus, or --format text."
            )
        first_keys = first_keys or list(row)
        key = _find_column(row, reading.column)
        found |= key is not None
        yield f"line {number}", None if key is None else row[key]
    if first_keys is not None and not found:
        raise UserError(f"{path}: no row has {reading.column!r} (found: {', '.join(first_keys)}). {_COLUMN_FIX}")


def _csv_cells(path: Path, reading: Reading, changes: Counter[str]) -> Iterator[tuple[str, Any]]:
    for row in read_rows(path, [reading.column], reading.encoding, changes, _COLUMN_FIX):
        yield f"line {row.line}", row.cells.get(reading.column.lower()) or None


def _parquet_cells(path: Path, reading: Reading, changes: Counter[str]) -> Iterator[tuple[str, Any]]:
    import pyarrow
    import pyarrow.parquet

    with ExitStack() as stack:
        stream = stack.enter_context(open_bytes(path))
        if path.suffix.lower() in COMPRESSED_SUFFIXES:  # Parquet is read from its end
            plain = stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(stream, plain)
            stream = plain
        try:
            table = pyarrow.parquet.ParquetFile(stream, buffer_size=1 << 20, pre_buffer=False)
            names = table.schema_arrow.names
            if (column := _find_column(names, reading.column)) is None:
                raise UserError(f"{path}: no column {reading.column!r} (found: {', '.join(names)}). {_COLUMN_FIX}")
            batches = table.iter_batches(batch_size=32, columns=[column], use_threads=False)
            cells = (cell.as_py() for batch in batches for cell in batch.column(0))
            yield from ((f"row {number}", cell) for number, cell in enumerate(cells, 1))
        except (pyarrow.ArrowException, OSError) as error:
            raise UserError(f"{path} is not a whole Parquet file ({error}). Get a whole copy.") from None
