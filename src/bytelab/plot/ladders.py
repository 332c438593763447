"""Figures of effects along a ladder of sizes, for any study."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bytelab.plot.style import INK, Colours, Plot, intervals, legend, log_axis, marker, panels


def _by_ladder(table: pd.DataFrame, last: str) -> tuple[Figure, Iterator[tuple[Axes, pd.DataFrame]]]:
    """A panel for each ladder. The columns after `last` tell them apart. Arms with one rung would hide the others."""
    keys = list(table.columns[table.columns.get_loc(last) + 1 :])
    if (climbs := table.duplicated(["arm", *keys], keep=False)).any():
        table = table[climbs]
    groups = list(table.groupby(keys, sort=False, dropna=False)) if keys else [((), table)]
    figure, axes = panels(len(groups), columns=2, height=3, sharey=True)
    for panel, (values, _) in zip(axes, groups, strict=True):
        words = (f"{key} {value}" for key, value in zip(keys, values, strict=True) if pd.notna(value))
        panel.set(title=", ".join(words).replace("equal flops", "equal FLOPs"))
    return figure, zip(axes, (rows for _, rows in groups), strict=True)


def _style(arm: int, colours: Colours) -> dict[str, Any]:
    return {"color": colours(arm + 1), "marker": marker(arm + 1)}


def _multipliers(colours: Colours, table: pd.DataFrame) -> Figure:
    arms, (figure, ladders) = list(table.arm.unique()), _by_ladder(table, "effect_high")
    for panel, rows in ladders:
        panel.axhline(1, color=INK, linewidth=0.8)
        for arm, own in rows.rename(columns={"low": "estimate_low", "high": "estimate_high"}).groupby("arm"):
            style = _style(arms.index(arm), colours)
            intervals(panel, own.flops, own, "estimate", label=arm, **style)
            beyond = own[own.extrapolated]
            panel.plot(beyond.flops, beyond.estimate, linestyle="none", markerfacecolor="white", **style)
        panel.set(xlabel="the arm's training FLOPs", ylabel="compute multiplier")
        log_axis(panel, "x")
    log_axis(figure.axes[0], "y")
    legend(figure)
    return figure


def _ladder(colours: Colours, table: pd.DataFrame) -> Figure:
    arms, (figure, ladders) = list(table.arm.unique()), _by_ladder(table, "is_forecast")
    for panel, rows in ladders:
        panel.axhline(0, color=INK, linewidth=0.8)
        for arm, own in rows.groupby("arm"):
            style = _style(arms.index(arm), colours)
            rungs, ahead = own[~own.is_forecast], own[own.is_forecast]
            intervals(panel, rungs.flops, rungs, "effect", label=arm, **style)
            intervals(panel, ahead.flops * 1.06 ** arms.index(arm), ahead, "effect", markerfacecolor="white", **style)
        panel.set(xlabel="the baseline's training FLOPs", ylabel="change from the baseline (bits per byte)")
        log_axis(panel, "x")
    legend(figure)
    return figure


def plots(colours: Colours) -> dict[str, Plot]:
    return {
        "ladder": Plot(
            partial(_ladder, colours),
            "Each arm's loss less the baseline's at each size, with 95% intervals that pool the noise between seeds "
            "over the sizes. A hollow point is a forecast.",
        ),
        "multipliers": Plot(
            partial(_multipliers, colours),
            "The factor by which the baseline's compute must grow to match each arm, with 95% intervals. Above 1 is "
            "better. A hollow point lies beyond the baseline's own rungs.",
        ),
    }
