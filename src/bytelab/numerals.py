"""Numbers as spreadsheets write them. In 98,000 the comma may be a decimal mark, so a column is read whole."""

import math
import re
from collections.abc import Sequence

from bytelab.tables import Row

_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none"}
_EITHER = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}((,\d{3})+\.\d+|(,\d{3}){2,}|(\.\d{3})+,\d+|(\.\d{3}){2,})")
_OTHER = {".": ",", ",": "."}


def _plain(row: Row, column: str) -> str:
    return re.sub(r"(?<=\d)[\s'’](?=\d{3})", "", row.cells.get(column, "").strip()).replace("−", "-")


def _decimal_mark(cell: str) -> str | None:
    """The one that this cell alone shows, if any."""
    if not (mark := re.search("[.,]", cell)) or _EITHER.fullmatch(cell):
        return None
    return _OTHER[mark[0]] if _GROUPED.fullmatch(cell) else mark[0]


def _number(row: Row, column: str, in_column: set[str], in_table: set[str]) -> float:
    """The sets hold the decimal marks that other cells show."""
    cell, given = _plain(row, column), row.cells.get(column, "").strip()
    if cell.lower() in _MISSING:
        return math.nan
    decimal = _decimal_mark(cell)
    if either := _EITHER.fullmatch(cell):
        # Unless its own column says otherwise, a point is decimal; so is a comma where semicolons part the cells.
        likely = {"."} if either[1] == "." else in_table or ({","} if row.delimiter == ";" else set())
        if len(marks := in_column or likely) != 1 and either[1] == ",":
            raise row.error(f"{given!r} in column {column!r} is ambiguous. Write it like 98000 or 98.0.")
        decimal = marks.copy().pop() if len(marks) == 1 else "."
    if decimal and (either or _GROUPED.fullmatch(cell)):
        cell = cell.replace(_OTHER[decimal], "")
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        raise row.error(f"{given!r} in column {column!r} is not a number. Write it like 1.5e6.") from None


def read_numbers(rows: Sequence[Row], columns: Sequence[str]) -> list[dict[str, float]]:
    """Each row's numbers by column, with NaN where a cell is marked as missing."""
    marks = {name: {mark for row in rows if (mark := _decimal_mark(_plain(row, name)))} for name in columns}
    in_table = set[str]().union(*marks.values())
    return [{name: _number(row, name, marks[name], in_table) for name in columns} for row in rows]
