"""Writes our tables so that they are safe to open in a spreadsheet, and reads them back."""

from pathlib import Path

import pandas as pd

from bytelab.files import write_text


def _defuse(cell: object) -> object:
    """A spreadsheet would run a text cell that starts like a formula."""
    return "'" + cell if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell


def write_table(frame: pd.DataFrame, path: Path) -> None:
    safe = frame.copy()
    for column in frame.select_dtypes(exclude=["number", "bool"]):
        safe[column] = frame[column].map(_defuse)
    write_text(path, safe.to_csv(index=False, float_format="%.10g", lineterminator="\n"))


def read_own_table(path: Path) -> pd.DataFrame:
    """A table that `write_table` wrote. An arm may be called "null", and a language "no"."""
    names = {"arm", "block", "corpus", "language", "variant", "recipe", "training", "measure", "segmentation"}
    try:
        return pd.read_csv(path, keep_default_na=False, na_values=[""], dtype=dict.fromkeys(names, str))
    except pd.errors.EmptyDataError:
        return pd.DataFrame()
