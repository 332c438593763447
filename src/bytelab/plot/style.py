"""Colours, panels and interval marks that every figure shares, and how figures are saved."""

import math
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

# Okabe and Ito's colours and some of Paul Tol's, which colour-blind readers can tell apart.
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#882255", "#332288", "#999933")
INK, GREY = "#111111", "#8a8a8a"
_MARKERS = "osD^vP<X>"
WIDTH_INCHES = 8.0
Colours = Callable[[int], str]  # of an arm by its place in the study, where the baseline is first
_BUILDERS = ("bpe", "optimal", "unigram", "sage", "wordpiece", "greedtok", "entropy")
_STYLE: dict[Any, Any] = {
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#ececec",
    "legend.frameon": False,
    "lines.markersize": 4,
    "lines.linewidth": 1.3,
    "text.parse_math": False,  # names and sentences are users' text
    "pdf.fonttype": 42,
    "svg.hashsalt": "bytelab",
}


@dataclass(frozen=True)
class Plot:
    """Drawn from the table of the same name, and from nothing else."""

    draw: Callable[[pd.DataFrame], Figure]
    caption: str
    font_points: float = 9


def colour(index: int) -> str:
    return PALETTE[index % len(PALETTE)]


def line_style(index: int) -> str:
    """Tells apart the lines that share a colour."""
    return ("-", "--", ":", "-.")[index // len(PALETTE) % 4]


def marker(index: int) -> str:
    return _MARKERS[index % len(_MARKERS)]


def builder_colours(names: Iterable[str]) -> dict[str, str]:
    """A built-in builder keeps its colour in every study."""
    found = list(dict.fromkeys(names))
    order = list(dict.fromkeys([*_BUILDERS, *found]))
    return {name: colour(order.index(name)) for name in found}


def ramp(values: Iterable[float]) -> dict[float, Any]:
    """Ordered colours for ordered values."""
    levels = sorted(set(values))
    return dict(zip(levels, matplotlib.colormaps["viridis"](np.linspace(0, 0.82, len(levels))), strict=True))


def panels(count: int, columns: int = 3, height: float = 2.8, **sharing: Any) -> tuple[Figure, list[Axes]]:
    columns = max(1, min(columns, count))
    rows = max(1, math.ceil(count / columns))
    width = WIDTH_INCHES if columns > 1 else 0.75 * WIDTH_INCHES
    figure = Figure(figsize=(width, rows * height + 0.4), layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False, **sharing).flat)
    for index in range(max(1, count), len(axes)):
        axes[index].set_visible(False)
        axes[index - columns].tick_params(labelbottom=True)
    return figure, axes[: max(1, count)]


def short(value: float, _: object = None) -> str:
    """2e11, not 2e+11 or 200000000000."""
    is_round = abs(value) >= 1e4 and value % 1e4 == 0
    if (1e-3 <= abs(value) < 1e5 and not is_round) or value == 0:
        return f"{value:.5g}"
    digits, _, power = f"{value:.2e}".partition("e")
    return f"{float(digits):g}e{int(power)}"


def log_axis(axes: Axes, name: str, ticks: Iterable[float] | None = None) -> None:
    """Call it after plotting, since the ticks depend on the range."""
    axis = getattr(axes, f"{name}axis")
    if not np.isfinite(axis.get_minpos()):  # nothing to show, as in a partial report
        return
    getattr(axes, f"set_{name}scale")("log")
    low, high = axis.get_view_interval()
    if ticks is None:
        steps: Any = (1,) if high / low > 200 else (1, 3) if high / low > 20 else (1, 2, 5) if high / low > 4 else "all"
        axis.set_major_locator(LogLocator(subs=steps))
    else:
        axis.set_ticks(sorted(set(ticks)))
    axis.set_major_formatter(FuncFormatter(short))
    axis.set_minor_formatter(NullFormatter())
    axes.tick_params(axis=name, which="minor", length=0)  # type: ignore[arg-type]


def intervals(axes: Axes, x: Any, rows: pd.DataFrame, column: str, **style: Any) -> None:
    """Points with vertical intervals from `column`, `column_low` and `column_high`."""
    (line,) = axes.plot(x, rows[column], **{"marker": "o", **style})
    axes.vlines(x, rows[f"{column}_low"], rows[f"{column}_high"], color=line.get_color(), linewidth=1)


def forest(axes: Axes, rows: pd.DataFrame, labels: Iterable[str], colours: Iterable[str]) -> None:
    """A line for each row's `estimate`, `low` and `high`, from the top down."""
    y, colours = np.arange(len(rows)), list(colours)
    axes.axvline(0, color=INK, linewidth=0.8)
    axes.hlines(y, rows.low, rows.high, colors=colours)
    axes.scatter(rows.estimate, y, c=colours, s=22, zorder=3)
    axes.set_yticks(y, list(labels))
    axes.set_ylim(len(rows) - 0.4, -0.6)
    axes.locator_params(axis="x", nbins=5)  # long labels leave the axis narrow


def legend(figure: Figure, columns: int = 5, order: Iterable[str] = ()) -> None:
    """One for all panels. The labels in `order`, which must all be drawn, come first."""
    found: dict[str, Any] = dict.fromkeys(order)
    for axes in figure.axes:
        handles, labels = axes.get_legend_handles_labels()
        found |= dict(zip(labels, handles, strict=True))
    if found:
        place: Any = "outside upper center"
        for count in range(min(columns, len(found)), 0, -1):  # as many columns as fit
            box = figure.legend(found.values(), found.keys(), loc=place, ncols=count)
            if count == 1 or box.get_window_extent().width <= figure.bbox.width:
                break
            box.remove()


def save(plot: Plot, table: pd.DataFrame, stem: Path) -> None:
    """As PDF and SVG, without dates, so that the same table gives the same files."""
    with matplotlib.rc_context(_STYLE | {"font.size": plot.font_points}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", message="Glyph|Matplotlib currently does not support")
        figure = plot.draw(table)
        figure.savefig(stem.with_suffix(".svg"), metadata={"Date": None, "Creator": None})
        figure.set_layout_engine("none")
        figure.savefig(stem.with_suffix(".pdf"), metadata={"CreationDate": None})
