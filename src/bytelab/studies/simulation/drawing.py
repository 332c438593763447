"""What each built-in intervention does to one sentence."""

from itertools import accumulate, pairwise

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bytelab.plot.style import PALETTE, panels

SUBWORDS = ["the", "·un", "happy", "·cat"]  # a dot stands for a space
TEXT = "".join(SUBWORDS)
BOUNDS = list(accumulate(map(len, SUBWORDS), initial=0))
_SHADES, _MARK = ["#cfe6f5", "#fbe3c2"], PALETTE[1]


def _boxes(axes: Axes, y: float, bounds: list[int], shades: list[str]) -> None:
    spans = [(start, end - start) for start, end in pairwise(bounds)]
    axes.broken_barh(spans, (y - 0.36, 0.38), facecolors=shades, edgecolor="white", linewidth=1.5)
    for at, character in enumerate(TEXT):
        axes.text(at + 0.5, y - 0.17, character, ha="center", va="center_baseline", family="monospace")


def _under(axes: Axes, y: float, marks: dict[float, object]) -> None:
    for at, mark in marks.items():
        axes.text(at + 0.5, y + 0.22, str(mark), ha="center", va="center", color=_MARK, size=8, family="monospace")


_PLACES = range(len(TEXT))
_OWNERS = [number for number, subword in enumerate(SUBWORDS) for _ in subword]
# What stands under the bytes, and what that means.
_DRAWINGS: dict[str, tuple[dict[float, object], str]] = {
    "ngram_embeddings": ({9: "p + pp + app"}, "Each byte's embedding gains those of\nthe last two and three bytes."),
    "pooling": (
        {1.5: "1 position", 5.5: "1 position", 9.5: "1 position"},
        "Several bytes share one position, so the\nsame compute reads more text.",
    ),
    "end_flags": ({at: int(at + 1 in BOUNDS) for at in _PLACES}, "The model is told which bytes\nend a subword."),
    "start_flags": ({at: int(at in BOUNDS) for at in _PLACES}, "The model is told which bytes\nstart a subword."),
    "subword_positions": (dict(enumerate(_OWNERS)), "Positions count subwords,\nand not bytes."),
    "loss_per_subword": (
        {(start + end - 1) / 2: "sum" for start, end in pairwise(BOUNDS)},
        "The loss is averaged over subwords,\nand not over bytes.",
    ),
    "predict_subword": (
        {end - 1: f"→{following}" for end, following in zip(BOUNDS[1:], SUBWORDS[1:], strict=False)},
        "At a subword's end, the model predicts\nthe whole next subword.",
    ),
}


def draw_interventions(table: pd.DataFrame) -> Figure:
    figure, (axes,) = panels(1, height=0.55 * (len(table) + 1))
    figure.set_figwidth(8)
    _boxes(axes, 0, BOUNDS, _SHADES)
    axes.text(len(TEXT) + 0.6, -0.17, "A subword model reads four tokens.", va="center")
    for y, name in enumerate(table.intervention, 1):
        marks, meaning = _DRAWINGS[name]
        bounds = [*range(0, len(TEXT), 4 if name == "pooling" else 1), len(TEXT)]
        _boxes(axes, y, bounds, ["#e6e6e6"])
        _under(axes, y, marks)
        axes.text(len(TEXT) + 0.6, y - 0.05, meaning, va="center")
    axes.set_yticks([y - 0.17 for y in range(len(table) + 1)], ["Subwords", *table.change])
    axes.set(xticks=[], xlim=(0, 1.8 * len(TEXT)), ylim=(len(table) + 0.45, -0.45), frame_on=False)
    axes.tick_params(length=0)
    axes.grid(False)
    return figure
