"""The optimal study's figures. A builder has one colour in all of them."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bytelab.plot.column import column_plot
from bytelab.plot.style import INK, Plot, builder_colours, forest, legend, log_axis, panels

SIZE = "vocabulary size (tokens)"


def _lines(axes: Axes, table: pd.DataFrame, column: str, factor: float = 1) -> None:
    colours = builder_colours(table.builder)
    for builder, line in table.sort_values("size", kind="stable").groupby("builder", sort=False):
        axes.plot(line["size"], factor * line[column], "o-", color=colours[builder], label=builder)
        if "low" in line:
            axes.vlines(line["size"], factor * line.low, factor * line.high, color=colours[builder], linewidth=1)
    axes.set_xlabel(SIZE)
    log_axis(axes, "x", table["size"])


def _excess(table: pd.DataFrame) -> Figure:
    figure, axes = panels(2, sharey=True)
    for panel, column, title in zip(axes, ("excess", "own_excess"), ("least-tokens", "own method"), strict=True):
        _lines(panel, table, column, 100)
        panel.set_title(f"split by {title}")
    if (table.excess > 0).all():
        log_axis(axes[0], "y")
    axes[0].set_ylabel("tokens over the lower bound (%)")
    legend(figure)
    return figure


def _generalization(table: pd.DataFrame) -> Figure:
    figure, axes = panels(table.text.nunique(), columns=2, height=2.3)
    for panel, (text, rows) in zip(axes, table.groupby("text", sort=False), strict=True):
        panel.axhline(0, color=INK, linewidth=0.8)
        _lines(panel, rows, "estimate", 100)
        panel.set_title(text)
    figure.supylabel("tokens relative to BPE (%)", size="medium")
    legend(figure)
    return figure


def _tokens(table: pd.DataFrame) -> Figure:
    figure, axes = panels(1 + table.surprisal_variance.notna().any())
    _lines(axes[0], table, "whole_word_share", 100)
    axes[0].set_ylabel("tokens that are whole words (%)")
    for panel in axes[1:]:
        _lines(panel, table, "surprisal_variance")
        panel.set_ylabel("variance of surprisal per token (bits²)")
    legend(figure)
    return figure


def _models(table: pd.DataFrame) -> Figure:
    figure, (axes,) = panels(1, height=0.8 + 0.3 * len(table))
    forest(axes, table, table.builder, builder_colours(table.builder).values())
    axes.set_xlabel("change from the BPE model (bits per byte)")
    return figure


PLOTS = {
    "excess": Plot(
        _excess, "Each builder's tokens on the training text, over the bound that no vocabulary can pass. Exact."
    ),
    "generalization": Plot(
        _generalization,
        "Tokens under least-tokens, relative to BPE, with 95% intervals. Rare words occur one to five times in the "
        "training text, and unseen ones never.",
    ),
    "tokens": Plot(
        _tokens, "What the tokens are like: whole words, and how evenly they share the information of test text."
    ),
    "models": Plot(
        _models,
        "The same small model for the same FLOPs on each vocabulary, by its own method: paired effects, 95% intervals.",
    ),
    "paper": column_plot(
        "tokens over the lower bound (%)", "Each builder's tokens on the training text, over the proved bound."
    ),
}
