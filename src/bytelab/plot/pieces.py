"""One sentence, cut in several ways, one above the other."""

import pandas as pd
from matplotlib.figure import Figure

from bytelab.plot.style import panels


def draw_pieces(table: pd.DataFrame) -> Figure:
    sentence, names = table.sentence.iloc[0][1:-1], ["bytes", *table.segmentation.unique()]
    figure, (axes,) = panels(1, height=0.34 * len(names))
    figure.set_figwidth(max(8.0, 1.4 + 0.1 * len(sentence)))
    sizes = [len(character.encode()) for character in sentence]
    byte_spans = [(at + part / size, 1 / size) for at, size in enumerate(sizes) for part in range(size)]
    for y, name in enumerate(names):
        rows = table[table.segmentation == name]
        spans = list(zip(rows.start, rows.end - rows.start, strict=True)) if y else byte_spans
        axes.broken_barh(spans, (y - 0.36, 0.72), facecolors=["#cfe6f5", "#fbe3c2"], edgecolor="white", linewidth=0.6)
        for at, character in enumerate(sentence):
            axes.text(at + 0.5, y, character, ha="center", va="center_baseline", family="monospace")
    axes.set_yticks(range(len(names)), names)
    axes.set(xticks=[], xlim=(0, len(sentence)), ylim=(len(names) - 0.5, -0.5), frame_on=False)
    axes.tick_params(length=0)
    axes.grid(False)
    return figure
