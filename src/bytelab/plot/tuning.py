"""The figure of a design's search for learning rates, for any study."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from bytelab.plot.style import Plot, colour, legend, log_axis, marker, panels


def _sweep(table: pd.DataFrame) -> Figure:
    arms, blocks = list(table.arm.unique()), table.groupby(table.block.fillna(""), sort=False)
    figure, axes = panels(len(blocks), height=2.3)
    for panel, (block, rows) in zip(axes, blocks, strict=True):
        for arm, runs in rows.groupby("arm", sort=False):
            means, index = runs.tune_bpb.fillna(np.inf).groupby(runs.learning_rate).mean(), arms.index(arm)
            panel.plot(means, color=colour(index), marker=marker(index), label=arm)
            panel.plot(means[means.index.isin(runs.chosen_rate)], "*", color=colour(index), markersize=11)
        panel.set(title=str(block).replace("@", ", "), xlabel="learning rate")
        log_axis(panel, "x")
    figure.supylabel("loss on tuning text (bits per byte)", size="medium")
    legend(figure)
    return figure


PLOTS = {"sweep": Plot(_sweep, "The learning rates that were tried. A star marks the one that each arm took.")}
