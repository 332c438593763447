import pandas as pd
import pytest

from bytelab.errors import UserError
from bytelab.report.csv_files import read_own_table, write_table
from bytelab.tables import read_rows


def number(cell, delimiter, folder):
    (folder / "t.csv").write_text(f'a{delimiter}b\n"{cell}"{delimiter}1\n')
    return next(read_rows(folder / "t.csv", ["a", "b"])).number("a")


@pytest.mark.parametrize(
    ("cell", "delimiter", "value"),
    [
        ("1,5e3", ";", 1500),
        ("1,234", ";", 1.234),
        ("1.234,5", ";", 1234.5),
        ("1,234,567", ",", 1234567),
        ("1 234.5", ",", 1234.5),
        ("0,906", ",", 0.906),
    ],
)
def test_numbers_are_read_as_spreadsheets_write_them(cell, delimiter, value, tmp_path):
    assert number(cell, delimiter, tmp_path) == value


@pytest.mark.parametrize(("cell", "message"), [("1,234", "ambiguous"), ("ten", "not a number")])
def test_a_doubtful_number_is_refused_with_its_line(cell, message, tmp_path):
    with pytest.raises(UserError, match=f"line 2.*{message}"):
        number(cell, ",", tmp_path)


def test_text_stays_text_in_our_tables(tmp_path):
    write_table(pd.DataFrame({"arm": ["=1+1", "null", "007"], "effect": [-1.5, None, 2]}), tmp_path / "t.csv")
    table = read_own_table(tmp_path / "t.csv")
    assert table.arm.tolist() == ["'=1+1", "null", "007"]
    assert table.effect.dropna().tolist() == [-1.5, 2]
