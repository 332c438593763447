"""Shows the pieces of a text under several tokenizers, one above the other."""

from collections.abc import Mapping
from itertools import accumulate

from rich.cells import cell_len, split_graphemes
from rich.console import Console
from rich.text import Text

_STYLES = ("black on #cfe6f5", "black on #fbe3c2")
_SPLIT_STYLE = "black on #f2a2a2"
_VISIBLE = {"\n": "↵", "\t": "→"}


def _shown(character: str) -> str:
    """A user's text must not steer the terminal."""
    return _VISIBLE.get(character) or (character if character.isprintable() else "�")


def show(document: bytes, pieces: Mapping[str, list[bytes]]) -> None:
    """Colours alternate between pieces, and red marks a letter that is cut. Without colours, | and ¦ say so."""
    console, text = Console(highlight=False), document.decode()
    shown = "".join(map(_shown, text))
    places = [0, *accumulate(len(character.encode()) for character in text)]
    letters = [(shown[start:stop], places[start], places[stop]) for start, stop, _ in split_graphemes(shown)[0]]
    starts = {name: set(accumulate(map(len, own), initial=0)) for name, own in pieces.items()}
    labels = {name: f"{name} ({len(own):,})" for name, own in pieces.items()}
    margin, is_plain = max(map(cell_len, labels.values())) + 2, not console.color_system or console.no_color
    rows, counts = {name: Text() for name in pieces}, dict.fromkeys(pieces, 0)

    def flush() -> None:
        for name, row in rows.items():
            console.print(Text(labels[name] + " " * (margin - cell_len(labels[name]))) + row, soft_wrap=True)
            rows[name] = Text()
        console.print()

    for letter, first, end in letters:
        is_cut = {name: not own.isdisjoint(range(first + 1, end)) for name, own in starts.items()}
        has_a_column = is_plain and any(first in own or is_cut[name] for name, own in starts.items())
        for name, row in rows.items():
            counts[name] += first in starts[name]
            row.append(("¦" if is_cut[name] else "|" if first in starts[name] else " ") * has_a_column)
            row.append(letter, _SPLIT_STYLE if is_cut[name] else _STYLES[counts[name] % 2])
        if letter == "↵" or end == len(document) or row.cell_len + 3 > max(20, console.width - margin):
            flush()
