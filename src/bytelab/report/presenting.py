"""A table as people read it, on the page and in LaTeX: each estimate in one cell with its interval."""

import pandas as pd

from bytelab.stats.claims import Estimate
from bytelab.stats.rounding import plain, with_interval

_ESTIMATES = ("estimate", "effect", "per_tenfold_flops")  # whose intervals are `low` and `high` alone


def cell(value: object) -> str:
    if pd.api.types.is_bool(value):
        return "yes" if value else "no"
    if pd.api.types.is_number(value):
        return plain(float(value))  # type: ignore[arg-type]
    return "–" if value is None else str(value)


def presented(table: pd.DataFrame) -> tuple[pd.DataFrame, list[bool]]:
    """The cells as text, and for each column whether it holds numbers."""
    numeric = set(table.select_dtypes("number"))
    ends = {name: (f"{name}_low", f"{name}_high") for name in numeric}
    ends |= dict.fromkeys([name for name in _ESTIMATES if name in numeric][:1], ("low", "high"))
    ends = {name: own for name, own in ends.items() if set(own) <= numeric}
    columns = {}
    for name in table:
        if name in ends:
            columns[name] = [with_interval(Estimate(*row)) for row in table[[name, *ends[name]]].to_numpy(float)]
        elif not any(name in own for own in ends.values()):
            columns[name] = list(map(cell, table[name]))
    return pd.DataFrame(columns).rename(columns=lambda n: str(n).replace("_", " ")), [n in numeric for n in columns]
