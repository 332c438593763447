"""What figures draw, read back from their artists."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex

from bytelab.config.loading import load_config
from bytelab.plot import ladders
from bytelab.plot.style import colour
from bytelab.report.csv_files import read_own_table
from bytelab.studies.catalog import study_named
from bytelab.studies.scaling.figures import PLOTS


def runs_of(family, rate, losses):
    """`losses` has a pair of seeds for each size."""
    rows = [(10**size, 10 ** (6 - size), bpb) for size, pair in enumerate(losses, 1) for bpb in pair]
    table = pd.DataFrame(rows, columns=["parameters", "bytes", "bpb"])
    return table.assign(
        family=family,
        flops=1e12,
        compression=rate,
        bytes_per_parameter=table.bytes / table.parameters,
        best_bytes=np.nan,
        best_bpb=np.nan,
    )


def test_the_heat_map_shades_and_stars_the_mean_over_seeds_and_not_a_lucky_run():
    panel = PLOTS["heat_map"].draw(runs_of("latent", 2, [(2.0, 3.0), (2.2, 2.2), (2.4, 2.4)])).axes[0]
    shading = panel.collections[0].get_array().ravel()
    assert [shading[0], shading.min(), shading[-1]] == pytest.approx([2.4, 2.2, 2.5], abs=0.01)
    assert list(panel.lines[0].get_ydata()) == [100]


def test_the_legend_lists_each_rate_once_and_in_order():
    rates = [("latent", 1), ("latent", 8), ("subword", 1.0002), ("subword", 3.44)]
    figure = PLOTS["isoflop"].draw(pd.concat(runs_of(*each, [(3, 3), (2, 2), (3, 3)]) for each in rates))
    assert [text.get_text() for text in figure.legends[0].texts] == ["T = 1", "T = 3.44", "T = 8"]
    assert len({line.get_color().tobytes() for panel in figure.axes for line in panel.lines}) == 3


def test_a_ladder_shows_the_arms_that_climb_it_and_its_legend_fits():
    names = [f"an arm with the long name {number}" for number in range(6)]
    rows = [(name, flops) for name in names for flops in (1e12, 1e13)] + [("one rung", 1e12)]
    table = pd.DataFrame(rows, columns=["arm", "flops"]).assign(
        effect=0.0, effect_low=-1.0, effect_high=1.0, is_forecast=False
    )
    figure = ladders.plots(colour)["ladder"].draw(table)
    (legend,) = figure.legends
    assert [text.get_text() for text in legend.texts] == names
    assert 0 <= legend.get_window_extent().x0 < legend.get_window_extent().x1 <= figure.bbox.width


def drawn_upper_rungs(name):
    folder = Path(__file__).parents[2] / "results/upper_rungs/simulation"
    plots = study_named("simulation", load_config(folder / "config.json")).plots()
    return plots[name].draw(read_own_table(folder / f"tables/{name}.csv")).axes[0]


def colours_by_label(forest):
    labels = [label.get_text() for label in forest.get_yticklabels()]
    return dict(zip(labels, map(to_hex, forest.collections[1].get_facecolors()), strict=True))


@pytest.mark.parametrize("arm", ["subwords", "ngrams", "pooling"])
def test_an_arm_of_the_simulation_keeps_its_colour_in_the_shared_figures(arm):
    own = colours_by_label(drawn_upper_rungs("effects"))[arm]
    (line,) = (line for line in drawn_upper_rungs("ladder").lines if line.get_label() == arm)
    assert to_hex(line.get_color()) == own
    assert colours_by_label(drawn_upper_rungs("evaluation"))[f"{arm}, novels-en (790k)"] == own


def test_a_rung_is_labelled_with_its_size():
    labels = colours_by_label(drawn_upper_rungs("evaluation"))
    assert {"ngrams, novels-en@level-1 (98k)", "ngrams, novels-en@level-3 (1.5M)"} <= set(labels)
