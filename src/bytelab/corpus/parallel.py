"""Reads a parallel text: the same sentences in each language's file, line by line."""

from collections.abc import Sequence
from pathlib import Path

from bytelab.errors import UserError
from bytelab.reading import text_lines

Lines = list[bytes]


def read_parallel(paths: Sequence[Path], encoding: str | None = None) -> list[Lines]:
    """Blank lines are left out."""
    texts = [[line.strip().encode() for line in text_lines(path, encoding) if line.strip()] for path in paths]
    for path, lines in zip(paths, texts, strict=True):
        if len(lines) != len(texts[0]) or not lines:
            raise UserError(
                f"{path} has {len(lines)} lines and {paths[0]} has {len(texts[0])}. "
                "Parallel texts need the same sentences, line by line."
            )
    return texts


def halves(lines: Lines) -> tuple[Lines, Lines]:
    """In the workflow a builder may learn from the first, and premiums are measured on the second."""
    return lines[: len(lines) // 2], lines[len(lines) // 2 :]
