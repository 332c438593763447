"""Reads tables as people and spreadsheets save them."""

import csv
import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from bytelab.errors import UserError
from bytelab.reading import MAX_ROW_CHARACTERS, text_lines

MAX_TITLE_LINES = 30
_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none"}
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}((,\d{3})+\.\d+|(,\d{3}){2,}|(\.\d{3})+,\d+|(\.\d{3}){2,})")


@dataclass(frozen=True)
class Row:
    """One row's cells, by lower-case column name."""

    path: Path
    line: int
    cells: dict[str, str]
    delimiter: str

    def error(self, problem: str) -> UserError:
        return UserError(f"{self.path}, line {self.line}: {problem}")

    def number(self, column: str) -> float:
        """The cell as a number, or NaN where it is marked as missing."""
        cell = self.cells.get(column, "").strip()
        if cell.lower() in _MISSING:
            return math.nan
        plain = re.sub(r"(?<=\d)[\s'’](?=\d{3})", "", cell).replace("−", "-")
        if _GROUPED.fullmatch(plain):
            plain = plain.replace(re.findall("[.,]", plain)[0], "")
        elif self.delimiter == "," and re.fullmatch(r"[+-]?[1-9]\d{0,2},\d{3}", plain):
            raise self.error(f"{cell!r} in column {column!r} is ambiguous. Write it without the comma.")
        try:
            return float(plain.replace(",", "."))
        except ValueError:
            raise self.error(f"{cell!r} in column {column!r} is not a number. Write it like 1.5e6.") from None


def _names(line: str, delimiter: str) -> list[str]:
    try:
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error:
        return []
    return [cell.strip().lower() for cell in cells]


def read_rows(
    path: Path,
    required: Sequence[str],
    encoding: str | None = None,
    changes: Counter[str] | None = None,
    fix: str = "Rename the columns.",
) -> Iterator[Row]:
    """Stream the rows below the first line that names all the `required` columns."""
    csv.field_size_limit(MAX_ROW_CHARACTERS)
    lines = text_lines(path, encoding, changes)
    wanted = {name.lower() for name in required}
    best: list[str] = []
    for header_line, line in enumerate(islice(lines, MAX_TITLE_LINES), 1):
        for delimiter in ",;\t|":
            names = _names(line, delimiter)
            if wanted <= set(names):
                if doubled := [name for name in wanted if names.count(name) > 1]:
                    raise UserError(f"{path}, line {header_line}: two columns are named {doubled[0]!r}.")
                yield from _body(path, lines, header_line, names, delimiter)
                return
            if (len(wanted & set(names)), header_line == 1 and len(names)) > (len(wanted & set(best)), len(best)):
                best = names
    raise UserError(
        f"{path}: no column {', '.join(sorted(wanted - set(best)))} in the header "
        f"(found: {', '.join(best)[:200] or 'nothing'}). {fix}"
    )


def _body(path: Path, lines: Iterator[str], skipped: int, names: list[str], delimiter: str) -> Iterator[Row]:
    reader = csv.reader(lines, delimiter=delimiter, strict=True)
    try:
        for cells in reader:
            if not any(cell.strip() for cell in cells) or [c.strip().lower() for c in cells] == names:
                continue
            row = Row(path, skipped + reader.line_num, dict(zip(names, cells, strict=False)), delimiter)
            if any(cell.strip() for cell in cells[len(names) :]):
                raise row.error(f"more cells than the header has. Put quotes around cells that hold {delimiter!r}.")
            yield row
    except csv.Error as error:
        raise UserError(f"{path}, line {skipped + reader.line_num}: {error}. Check the quotes.") from None
