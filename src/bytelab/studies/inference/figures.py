"""The inference study's figures. A builder has one colour in all of them."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from bytelab.plot.column import column_plot
from bytelab.plot.style import GREY, Plot, builder_colours, legend, log_axis, marker, panels

_NAMES = {
    "morphology_f1": "morphology F1, paper's words",
    "morphology_f1_all_words": "morphology F1, all words",
    "cognition_score": "cognition (mean |r|)",
    "cognition_score_without_length": "cognition, length partialled out",
    "renyi_efficiency": "Rényi efficiency",
    "decoding_difference": "share of words split otherwise",
}


def _name(score: str) -> str:
    return _NAMES.get(score, score.replace("_", " "))


def _methods(table: pd.DataFrame) -> Figure:
    methods, colours = list(table.method.unique()), builder_colours(table.builder)
    figure, axes = panels(table.score.nunique(), height=0.7 + 0.36 * len(methods), sharey=True)
    for panel, (score, rows) in zip(axes, table.groupby("score", sort=False), strict=True):
        for place, (builder, own) in enumerate(rows.groupby("builder", sort=False)):
            y = own.method.map(methods.index) + 0.7 * ((place + 0.5) / len(colours) - 0.5)
            panel.hlines(y, own.low, own.high, color=colours[builder], linewidth=1)
            panel.plot(own.estimate, y, "o", color=colours[builder], markersize=3.5, label=builder)
            panel.plot(own.estimate[own.own], y[own.own], "o", color=colours[builder], markersize=8, fillstyle="none")
        panel.set_xlabel(_name(score))
    axes[0].set_yticks(range(len(methods)), methods)
    axes[0].invert_yaxis()
    legend(figure)
    return figure


def _sizes(table: pd.DataFrame) -> Figure:
    colours = builder_colours(table.builder)
    figure, axes = panels(
        table.groupby(["score", "corpus"]).ngroups, columns=max(2, min(4, table.corpus.nunique())), height=2.0
    )
    for panel, ((score, corpus), rows) in zip(axes, table.groupby(["score", "corpus"]), strict=True):
        for builder, line in rows.sort_values("size", kind="stable").groupby("builder", sort=False):
            panel.plot(line["size"], line.estimate, "o-", color=colours[builder], label=builder)
            panel.vlines(line["size"], line.low, line.high, color=colours[builder], linewidth=1)
        panel.set_title(corpus)
        panel.set_ylabel(_name(score), size="small")
        log_axis(panel, "x", rows["size"])
    figure.supxlabel("vocabulary size (tokens)", size="medium")
    legend(figure)
    return figure


def _prediction(table: pd.DataFrame) -> Figure:
    colours, methods = builder_colours(table.builder), list(table.method.unique())
    figure, axes = panels(
        table.score.nunique(), columns=2 if table.score.nunique() == 4 else 3, height=2.2, sharey=True
    )
    for panel, (score, rows) in zip(axes, table.dropna(subset="bpb").groupby("score", sort=False), strict=False):
        known = rows.dropna(subset="estimate")
        for row in known.itertuples():
            panel.plot(
                row.estimate,
                row.bpb,
                marker(methods.index(row.method)),
                color=colours[row.builder],
                markersize=5,
            )
        if known.estimate.nunique() > 2:
            ends = np.array([known.estimate.min(), known.estimate.max()])
            panel.plot(
                ends, np.polyval(np.polyfit(known.estimate, known.bpb, 1), ends), "--", color=GREY, linewidth=0.8
            )
        panel.set_xlabel(_name(score))
        panel.locator_params(axis="x", nbins=4)
    for builder, shade in colours.items():
        axes[0].plot([], [], color=shade, linewidth=5, label=builder)
    for number, method in enumerate(methods):
        axes[0].plot([], [], marker(number), color=GREY, label=method)
    figure.supylabel("test loss (bits per byte)", size="medium")
    legend(figure, columns=4)
    return figure


PLOTS = {
    "methods": Plot(
        _methods, "Scores by method at the largest size, with 95% intervals. A ring marks a builder's own."
    ),
    "sizes": Plot(_sizes, "Scores against size, each builder by its own method, with 95% intervals."),
    "prediction": Plot(
        _prediction, "The loss of one small model, trained for equal FLOPs on each tokenizer, against its scores."
    ),
    "paper": column_plot(
        "bytes per token", "Compression of test text by each method and vocabulary, with 95% intervals."
    ),
}
