"""The simulation's figures. An arm has one colour in all of them."""

from functools import partial
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bytelab.plot.column import column_plot
from bytelab.plot.pieces import draw_pieces
from bytelab.plot.style import GREY, INK, Plot, colour, forest, intervals, legend, log_axis, panels
from bytelab.stats.rounding import rounded
from bytelab.studies.simulation.arms import ANCHOR, BASELINE
from bytelab.studies.simulation.drawing import draw_interventions

EFFECT = "change from the byte model (bits per byte)"


def arm_colour(order: int) -> str:
    return (INK, GREY)[int(order)] if order < 2 else colour(int(order) - 2)


def _arm_forest(axes: Axes, rows: pd.DataFrame, names: pd.Series) -> None:
    labels = [f"{name} †" if leaks else name for name, leaks in zip(names, rows.leaks, strict=True)]
    forest(axes, rows, labels, map(arm_colour, rows.order))


def _forests(table: pd.DataFrame, by: str) -> Figure:
    figure, axes = panels(table[by].nunique(), height=0.6 + 0.24 * table.arm.nunique(), sharex=True, sharey=True)
    for panel, (title, rows) in zip(axes, table.groupby(by, sort=False), strict=True):
        _arm_forest(panel, rows, rows.arm)
        panel.set_title(title)
    figure.supxlabel(EFFECT, size="medium")
    return figure


def _summary(table: pd.DataFrame) -> Figure:
    figure, (axes,) = panels(1, height=0.9 + 0.27 * len(table))
    figure.set_figwidth(7)
    rows = table.sort_values("estimate", kind="stable").reset_index()
    forest(axes, rows, rows.change, map(arm_colour, rows.order))
    if len(ahead := rows[rows.raw != rows.estimate]):
        label = "if the hints about later bytes were free"
        axes.scatter(ahead.raw, ahead.index, s=22, c="white", edgecolors=INK, linewidths=0.8, zorder=3, label=label)
    axes.set_xlabel("change in a byte model's loss (bits per byte)\n← better          worse →")
    legend(figure)
    return figure


def _seeds(table: pd.DataFrame) -> Figure:
    figure, (axes,) = panels(1, height=0.8 + 0.24 * table.arm.nunique())
    colours = [arm_colour(order) for order in table.order]
    y = table.order + 0.5 * (table.seed.rank(method="dense") / (table.seed.nunique() + 1) - 0.5)
    axes.scatter(table.bpb, y, c=colours, s=14)
    axes.scatter(table.raw_bpb.where(table.raw_bpb != table.bpb), y, s=14, c="none", edgecolors=colours)
    for label, fill in (("paid", "full"), ("raw, where it differs", "none")):
        axes.plot([], [], "o", color=INK, fillstyle=fill, label=label)
    if table.counting_bpb.notna().any():
        axes.axvline(table.counting_bpb.iloc[0], color=GREY, linestyle="--", linewidth=1, label="counting n-grams")
    arms = table.drop_duplicates("arm")
    axes.set_yticks(arms.order, arms.arm)
    axes.set(xlabel="test loss (bits per byte)", ylim=(len(arms) - 0.4, -0.6))
    legend(figure)
    return figure


def _loss_curves(table: pd.DataFrame, x: str, label: str) -> Figure:
    others = [arm for arm in table.arm.unique() if arm not in (BASELINE, ANCHOR)] or [BASELINE]
    figure, axes = panels(len(others), columns=4, height=1.7, sharex=True, sharey=True)
    for panel, arm in zip(axes, others, strict=True):
        for name in dict.fromkeys([BASELINE, ANCHOR, arm]):
            for _, run in table[table.arm == name].groupby("seed"):
                style: dict[str, Any] = {"color": arm_colour(run.order.iloc[0]), "linewidth": 0.8}
                panel.plot(run[x], run.raw_bpb, label=name if name != arm else None, **style)
                panel.plot(run[x], run.bpb.where(run.bpb != run.raw_bpb), linestyle=":", **style)
        panel.set_title(arm, fontsize=8 if len(arm) < 24 else 6)
    # While an arm trains on another task its byte loss is off the scale; keep the anchors readable.
    anchors = table[table.arm.isin([BASELINE, ANCHOR])].raw_bpb
    if len(anchors):
        axes[0].set_ylim(0.97 * table.raw_bpb.min(), 1.15 * anchors.max())
    log_axis(axes[0], "x")
    figure.supxlabel(label, size="medium")
    figure.supylabel("loss on tuning text (bits per byte)", size="medium")
    legend(figure)
    return figure


def _factorial(table: pd.DataFrame) -> Figure:
    figure, (axes,) = panels(1, height=0.6 + 0.26 * len(table))
    forest(axes, table, table.term, [INK] * len(table))
    axes.set_xlabel("effect on paid loss (bits per byte)")
    return figure


def _dose(table: pd.DataFrame) -> Figure:
    figure, (axes,) = panels(1)
    colours = [arm_colour(order) for order in table.order]
    axes.axhline(0, color=INK, linewidth=0.8)
    axes.vlines(table.k, table.low, table.high, colors=colours)
    axes.scatter(table.k, table.estimate, c=colours, s=20, zorder=3)
    for row in table.itertuples():  # arms may share a dose
        axes.annotate(row.arm, (row.k, row.estimate), (6, 0), textcoords="offset points", va="center")
    axes.margins(x=0.2)
    axes.set(xlabel="bytes pooled into one position, k", ylabel="effect (bits per byte)")
    log_axis(axes, "x", table.k)
    return figure


def _source(table: pd.DataFrame) -> Figure:
    figure, (axes,) = panels(1, height=0.6 + 0.26 * len(table))
    rows = table.sort_values(["form", "order"])
    _arm_forest(axes, rows, rows.form + ": " + rows.source)
    axes.set_xlabel(EFFECT)
    return figure


def _counting(table: pd.DataFrame) -> Figure:
    figure, (axes,) = panels(1)
    rows = table.sort_values("parameters")
    intervals(axes, rows.parameters, rows, "bpb", color=INK, label="byte model")
    axes.plot(rows.parameters, rows.counting_bpb, "s--", color=GREY, label="counting n-grams in the same bytes")
    axes.set(xlabel="parameters", ylabel="test loss (bits per byte)")
    log_axis(axes, "x")
    axes.set_xticks(rows.parameters, list(map(rounded, rows.parameters)))
    legend(figure)
    return figure


def _recipes(table: pd.DataFrame) -> Figure:
    figure, (axes,) = panels(1, height=0.6 + 0.24 * len(table))
    rows = table.sort_values(["order", "level"], kind="stable")
    rows = rows.assign(estimate=rows.paid, low=rows.paid_low, high=rows.paid_high)
    _arm_forest(axes, rows, rows.arm + ", " + rows.parameters.map(rounded) + ", " + rows.training)
    axes.set_xlabel(EFFECT)
    return figure


_CURVES = "A line per seed, between the two anchors. Solid is raw, dotted is paid."
PLOTS = {
    "summary": Plot(
        _summary,
        "What each supposed benefit of subwords does for a byte model, with 95% intervals over seeds. A subword's "
        "boundary can give away the bytes that follow, so a filled point includes the bits that such hints cost.",
    ),
    "interventions": Plot(
        draw_interventions, "What each intervention does to a byte model that reads “the unhappy cat”."
    ),
    "effects": Plot(
        partial(_forests, by="measure"),
        "Paired effects with 95% intervals; left of zero is better. † marks an arm whose flags depend on later "
        "bytes: its raw loss, the paper's measure, is no code length, and its paid loss adds the cost of the flags.",
    ),
    "seeds": Plot(_seeds, "The final loss of every run."),
    "counting": Plot(
        _counting,
        "The byte model, with its 95% interval, beside a Kneser-Ney model of byte n-grams that counts the same text "
        "and is scored in the same windows. A model above that line has learned little but spelling.",
    ),
    "recipes": Plot(
        _recipes,
        "Whether an effect depends on how the models are trained: paid effects with 95% intervals, each against the "
        "byte model of its own size and recipe. At its own rate, an arm has the learning rate that is best for it.",
    ),
    "loss_by_flops": Plot(
        partial(_loss_curves, x="flops", label="training FLOPs, heads included"), f"Loss against compute. {_CURVES}"
    ),
    "loss_by_bytes": Plot(partial(_loss_curves, x="bytes", label="bytes read"), f"Loss against text read. {_CURVES}"),
    "sentence": Plot(draw_pieces, "One sentence under each segmentation that the arms use."),
    "factorial": Plot(_factorial, "Main effects and interactions, with 95% intervals."),
    "dose": Plot(_dose, "The paid effect of pooling against its dose, with 95% intervals."),
    "source": Plot(_source, "Paid effects by where the boundaries come from, with 95% intervals."),
    "languages": Plot(
        lambda table: _forests(table[table.measure == "paid"], "corpus"), "Paid effects by corpus, with 95% intervals."
    ),
    "paper": column_plot(
        EFFECT,
        "What each supposed benefit of subwords does for a byte model, with 95% intervals over seeds. Left of zero is "
        "better. A raw loss leaves out the bits that its flags give away.",
        is_a_change=True,
    ),
}
