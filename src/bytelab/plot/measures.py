"""Figures of arms' effects on the measures of their models, for any study."""

import textwrap
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from bytelab.plot.style import Colours, Plot, colour, forest, panels
from bytelab.stats.rounding import rounded


def columns_between(table: pd.DataFrame, before: str, after: str) -> list[str]:
    return list(table.columns[table.columns.get_loc(before) + 1 : table.columns.get_loc(after)])


def describe(row: pd.Series, keys: list[str]) -> str:
    """An arm, at a point of a grid."""
    return ", ".join([row.arm, *(str(row[key]) if key == "block" else f"{key} {row[key]}" for key in keys)])


def _named(table: pd.DataFrame) -> pd.DataFrame:
    keys = [key for key in columns_between(table, "high", "seeds") if table[key].nunique() > 1]
    if "block" in keys and table.baseline_parameters.nunique() > 1:  # a rung's name does not tell its size
        table = table.assign(block=table.block + " (" + table.baseline_parameters.map(rounded) + ")")
    names = [describe(row, keys) + (" (the same run)" if row.same_run else "") for _, row in table.iterrows()]
    return table.assign(shown=names)


def draw_effects(table: pd.DataFrame, colours: Colours = colour) -> Figure:
    table, arms = _named(table), list(table.arm.unique())
    every = table.drop_duplicates("shown").set_index("shown").arm
    shades = [colours(arms.index(arm) + 1) for arm in every]
    figure, axes = panels(table.measure.nunique(), height=0.9 + 0.24 * len(every), sharey=True)
    for panel, (measure, rows) in zip(axes, table.groupby("measure", sort=False), strict=True):
        forest(panel, rows.set_index("shown").reindex(every.index), every.index, shades)
        is_loss = measure == "bpb" or rows.text_low.notna().any() or str(measure).startswith("robustness.")
        which = "the baseline is" if rows.at_chance.all() else "some baselines are"
        mark = f"\n({which} at chance)" if rows.at_chance.any() else ""
        mark += "\n(too few seeds for intervals)" if rows.low.isna().all() and not rows.same_run.all() else ""
        panel.set(title=("test text" if measure == "bpb" else str(measure)) + mark)
        panel.set_xlabel("change from the baseline" + ("\n(bits per byte)" if is_loss else ""))
    return figure


def _breakdown(table: pd.DataFrame) -> Figure:
    table = _named(table).join(table.measure.str.extract(r"\.(?P<group>\w+)\.(?P<part>.*)"))
    names, limit = list(table.shown.unique()), table.estimate.abs().max() or 1
    figure, axes = panels(table.group.nunique(), height=1.1 + 0.26 * len(names), sharey=True)
    for panel, (group, rows) in zip(axes, table.groupby("group", sort=False), strict=True):
        parts = list(rows.part.unique())
        cells = rows.pivot(index="shown", columns="part", values="estimate").reindex(index=names, columns=parts)
        panel.imshow(cells, cmap="RdBu_r", vmin=-1.8 * limit, vmax=1.8 * limit, aspect="auto")
        for row in rows.itertuples():
            style = {"weight": "bold"} if row.low > 0 or row.high < 0 else {"alpha": 0.65}
            text = f"{1000 * row.estimate:+.0f}".replace("-", "−")
            panel.text(parts.index(row.part), names.index(row.shown), text, ha="center", va="center", size=8, **style)
        panel.set_xticks(
            np.arange(len(parts)),
            [textwrap.fill(part, 8, break_long_words=False) for part in parts],
            size=7,
        )
        panel.set_yticks(np.arange(len(names)), names)
        panel.set_title("by place in the word" if group == "place" else "by kind of text")
        panel.grid(False)
    return figure


def plots(colours: Colours) -> dict[str, Plot]:
    return {
        "evaluation": Plot(
            partial(draw_effects, colours=colours),
            "Each arm less its baseline on each measure, with the 95% interval over paired seeds. The baseline is the "
            "byte model, or BPE among tokenizers, or else the first arm. For a task, the measure is its accuracy.",
        ),
        "breakdown": Plot(
            _breakdown,
            "Where each arm gains (blue) or loses (red), in thousandths of a bit per byte. The cells of a row add up "
            "to the arm's whole effect in each panel. Bold ones have a 95% interval that excludes zero.",
        ),
    }
