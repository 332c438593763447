"""Reads documents from text, JSON, CSV, Parquet and Arrow files. All but a JSON array are read in bounded memory."""

import json
import re
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import IO, Any

from bytelab.config.specs import Reading
from bytelab.errors import UserError, unknown
from bytelab.reading import byte_blocks, inner_suffix, small_text, text_blocks, text_lines
from bytelab.tables import read_rows

Document = Iterable[bytes]  # in blocks, since one can be larger than memory
Cells = Iterator[tuple[str, Any]]  # each with its place in the file
MAX_ARRAY_CHARACTERS = 1 << 28
_FORMATS = {
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "jsonl",
    ".csv": "csv",
    ".tsv": "csv",
    ".parquet": "parquet",
    ".arrow": "arrow",
}
_TEXT_SUFFIXES = (".txt", ".text", ".md")
_COLUMN_FIX = "Name the right one: `column: NAME` in a corpus, or --column NAME."


def _unmarked_text(path: Path, blocks: Iterator[str]) -> Iterator[str]:
    """For a file whose name does not say that it is text. Markup would otherwise join the corpus unnoticed."""
    head = next(blocks, "")
    if re.match(r'\s*\[?\s*\{\s*"[^"\n]*"\s*:', head):
        raise UserError(
            f"{path} looks like JSON. Say what it is: `format: jsonl` or `format: text` in a corpus, or --format."
        )
    if head.startswith("WARC/"):
        raise UserError(
            f"{path} is a WARC or WET file. Convert it to JSON Lines; or, to read it with its headers, give "
            "`format: text` in a corpus, or --format text."
        )
    return chain([head], blocks)


def read_documents(path: Path, reading: Reading, changes: Counter[str]) -> Iterator[Document]:
    """Each document of a file as UTF-8. `changes` counts what was dropped or altered on the way."""
    file_format = reading.format or _FORMATS.get(inner_suffix(path.name), "text")
    if file_format == "text":
        is_by_line = reading.documents == "line"
        parts = (text_lines if is_by_line else text_blocks)(path, reading.encoding, changes)
        if not reading.format and inner_suffix(path.name) not in _TEXT_SUFFIXES:
            parts = _unmarked_text(path, parts)
        if is_by_line:
            yield from ([line.encode()] for line in parts if line)
        else:
            yield (block.encode() for block in parts if block)
        return
    readers = {
        "jsonl": _json_cells,
        "csv": _csv_cells,
        "tsv": _csv_cells,
        "parquet": _arrow_cells,
        "arrow": _arrow_cells,
    }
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


def field(row: Any, column: str) -> Any:
    """A row's value, where `doc.body` may name a nested one. Raises KeyError if there is none."""
    if isinstance(row, Mapping):
        if (key := _find_column(row, column)) is not None:
            return row[key]
        outer, dot, inner = column.partition(".")
        if dot and (nested := field(row, outer)) is not None:
            return field(nested, inner)
    raise KeyError(column)


def _parsed(text: str) -> Any:
    """JSON, or else what is wrong with it."""
    try:
        return json.loads(text, strict=False)
    except (ValueError, RecursionError) as error:
        return getattr(error, "msg", "nested too deep or a number too long")


def _json_rows(path: Path, encoding: str | None, changes: Counter[str]) -> Cells:
    if next(text_blocks(path, encoding), "").lstrip().startswith("["):
        rows = _parsed(small_text(path, MAX_ARRAY_CHARACTERS, encoding))
        yield from (
            ((f"item {n}", row) for n, row in enumerate(rows, 1)) if isinstance(rows, list) else [("line 1", rows)]
        )
        return
    for number, line in enumerate(text_lines(path, encoding, changes), 1):
        if line.isspace():
            changes["blank lines dropped"] += 1
        else:
            yield f"line {number}", _parsed(line)


def json_objects(path: Path, encoding: str | None, changes: Counter[str], advice: str = "") -> Cells:
    for where, row in _json_rows(path, encoding, changes):
        if not isinstance(row, dict):
            raise UserError(
                f"{path}, {where}: not a JSON object ({str(row)[:60]}). Give one object to a line, or an array of "
                f"objects{advice}."
            )
        yield where, row


def _json_cells(path: Path, reading: Reading, changes: Counter[str]) -> Cells:
    advice = "; for plain text, give `format: text` in a corpus, or --format text"
    return fields_of(path, json_objects(path, reading.encoding, changes, advice), reading.column)


def fields_of(path: Path, rows: Cells, column: str) -> Cells:
    first_keys, found = None, False
    for where, row in rows:
        first_keys = first_keys or _field_names(row)
        try:
            value, found = field(row, column), True
        except KeyError:
            value = None
        yield where, value
    if first_keys is not None and not found:
        raise UserError(f"{path}: no row has {column!r} (found: {', '.join(first_keys)}). {_COLUMN_FIX}")


def _field_names(row: Mapping[str, Any]) -> list[str]:
    return [
        f"{key}{inner}"
        for key, value in row.items()
        for inner in ([f".{name}" for name in value] if isinstance(value, dict) else [""])
    ]


def _csv_cells(path: Path, reading: Reading, changes: Counter[str]) -> Cells:
    quoted = {"csv": True, "tsv": False}.get(reading.format or "")
    for row in read_rows(path, [reading.column], reading.encoding, changes, _COLUMN_FIX, quoted):
        yield f"line {row.line}", row.cells.get(reading.column.lower()) or None


def _arrow_cells(path: Path, reading: Reading, changes: Counter[str]) -> Cells:
    """From Parquet, or from the Arrow streams that `datasets` saves."""
    import pyarrow
    import pyarrow.parquet

    is_parquet = (reading.format or _FORMATS[inner_suffix(path.name)]) == "parquet"
    with ExitStack() as stack:
        head = next(byte_blocks(path), b"")
        file: IO[bytes] = stack.enter_context(path.open("rb"))
        if file.read(len(head)) != head:  # it is compressed, and Parquet is read from its end
            file = stack.enter_context(tempfile.TemporaryFile())
            file.writelines(byte_blocks(path))
        file.seek(0)
        try:
            if is_parquet:
                table = pyarrow.parquet.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
            else:
                table = pyarrow.ipc.open_stream(file)
            names = (table.schema_arrow if is_parquet else table.schema).names
            column = _find_column(names, reading.column) or _find_column(names, reading.column.partition(".")[0])
            if column is None:
                raise UserError(f"{path}: no column {reading.column!r} (found: {', '.join(names)}). {_COLUMN_FIX}")
            batches = table.iter_batches(batch_size=32, columns=[column], use_threads=False) if is_parquet else table
            cells = enumerate((cell.as_py() for batch in batches for cell in batch.column(column)), 1)
            yield from fields_of(path, ((f"row {number}", {column: cell}) for number, cell in cells), reading.column)
        except (pyarrow.ArrowException, OSError) as error:
            kind = "Parquet" if is_parquet else "Arrow"
            raise UserError(f"{path} is not a whole {kind} file ({error}). Get a whole copy.") from None
