"""The comparison's figures."""

import pandas as pd
from matplotlib.figure import Figure

from bytelab.plot.column import column_plot
from bytelab.plot.measures import columns_between, describe, draw_effects
from bytelab.plot.pieces import draw_pieces
from bytelab.plot.style import GREY, Plot, colour, intervals, legend, line_style, log_axis, marker, panels


def _grid(table: pd.DataFrame) -> Figure:
    keys = columns_between(table, "arm", "bpb")
    drawn = [key for key in keys if key not in ("block", "equal")] or keys
    figure, axes = panels(len(drawn), columns=1, height=3.2)
    figure.set_figwidth(8)
    for panel, key in zip(axes, drawn, strict=True):
        others = [other for other in keys if other != key]
        is_numeric = pd.api.types.is_numeric_dtype(table[key]) and not pd.api.types.is_bool_dtype(table[key])
        x = table[key] if is_numeric else table[key].astype(str)
        for index, (_, rows) in enumerate(table.groupby(["arm", *others], sort=False)):
            rows = rows.sort_values(key) if is_numeric else rows
            style = {"color": colour(index), "marker": marker(index), "linestyle": line_style(index)}
            intervals(panel, x[rows.index], rows, "bpb", label=describe(rows.iloc[0], others), **style)
            if rows.bpb.nunique() > 1:
                best = rows.bpb.idxmin()
                panel.plot([x[best]], [rows.bpb[best]], "*", color=colour(index), markersize=13)
        panel.set(xlabel=key, ylabel="test loss (bits per byte)")
        panel.legend(loc="center left", bbox_to_anchor=(1, 0.5))
        if is_numeric and x.min() > 0:
            log_axis(panel, "x", x)
    return figure


def _languages(table: pd.DataFrame) -> Figure:
    names = {"bytes_per_token": "bytes per token", "premium": "premium", "bpb": "test loss (bits per byte)"}
    names = {column: name for column, name in names.items() if column in table}
    keys, corpora = columns_between(table, "arm", "corpus"), list(table.corpus.unique())
    groups = table.groupby(["arm", *keys], sort=False)
    figure, axes = panels(len(names))
    for panel, (column, name) in zip(axes, names.items(), strict=True):
        for index, (_, rows) in enumerate(groups):
            x = rows.corpus.map(corpora.index) + 0.6 * ((index + 0.5) / len(groups) - 0.5)
            style = {"color": colour(index), "marker": marker(index), "linestyle": "none"}
            intervals(panel, x, rows, column, label=describe(rows.iloc[0], keys), **style)
        panel.set_xticks(range(len(corpora)), corpora)
        panel.set_ylabel(name)
    legend(figure)
    return figure


def _curves(table: pd.DataFrame) -> Figure:
    figure, (axes,) = panels(1, height=3.4)
    for index, (arm, rows) in enumerate(table.groupby("arm", sort=False)):
        for _, run in rows[rows.flops > 0].groupby("seed"):
            loss = run.bpb.fillna(run.raw_bpb)
            axes.plot(run.flops, loss, label=arm, color=colour(index), linestyle=line_style(index), linewidth=0.9)
    axes.set(xlabel="training FLOPs", ylabel="loss on tuning text (bits per byte)")
    log_axis(axes, "x")
    legend(figure, 3)
    return figure


def _payback(table: pd.DataFrame) -> Figure:
    figure, (axes,) = panels(1, height=3.4)
    for index, (arm, rows) in enumerate(table.groupby("arm", sort=False)):
        for _, run in rows.groupby("seed"):
            axes.plot(run.bytes / 1e6, run.bpb, label=arm, color=colour(index), marker=marker(index))
    for level in table.before.unique():
        axes.axhline(level, color=GREY, linestyle="--", label="the model as it came")
    axes.set(xlabel="text trained on (MB)", ylabel="loss on tuning text (bits per byte)")
    legend(figure, 4)
    return figure


PLOTS = {
    "loss_by_bytes": Plot(_payback, "Loss as each arm trains on, with a line for each seed."),
    "effects": Plot(
        draw_effects,
        "Each arm against the baseline, paired by seed, with 95% intervals. For a loss, left of zero is better.",
    ),
    "grid": Plot(
        _grid, "Test loss along each key of the grid, with 95% intervals over seeds. A star marks a line's least mean."
    ),
    "languages": Plot(_languages, "Compression, premium and loss on each corpus, with 95% intervals."),
    "loss_by_flops": Plot(_curves, "Loss during training, with a line for each seed."),
    "pieces": Plot(draw_pieces, "Where each arm cuts one sentence into tokens or patches, under the first seed."),
    "paper": column_plot(
        "change in test loss (bits per byte)",
        "Each arm against the baseline, paired by seed, with 95% intervals. Left of zero is better.",
        is_a_change=True,
    ),
}
