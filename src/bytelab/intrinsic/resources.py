"""Reads gold morphology and lexical-decision data, in the formats that their makers publish."""

import ast
import logging
import math
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from bytelab.errors import UserError
from bytelab.numerals import read_numbers
from bytelab.reading import text_lines
from bytelab.tables import MAX_TITLE_LINES, read_rows

Gold = list[list[str]]  # each word as its morphs
_MAX_CELL_CHARACTERS = 2000
_LEXICALITY = {"w": True, "word": True, "n": False, "nonword": False, "non-word": False}
log = logging.getLogger(__name__)


def _sigmorphon(path: Path, encoding: str | None) -> Gold:
    gold: Gold = []
    for number, line in enumerate(text_lines(path, encoding), 1):
        cells = [cell.strip().strip('"') for cell in line.rstrip().split("\t")]
        if len(cells) < 2 and (not line.strip() or (not gold and number <= MAX_TITLE_LINES)):
            continue
        if len(cells) < 2:
            raise UserError(f"{path}, line {number}: expected `word<tab>morph @@morph`. Fix or remove the line.")
        morphs = cells[1].split(" @@")
        if "".join(morphs) == cells[0] and all(morphs):  # canonical morphs need not spell the word
            gold.append(morphs)
    return gold


def _combined(path: Path, encoding: str | None) -> dict[str, Gold]:
    resources, names = defaultdict(list), dict[str, str]()
    for row in read_rows(path, ["Word", "Gold_standard_segmentation"], encoding):
        cell = row.cells.get("gold_standard_segmentation", "").strip()
        try:
            morphs = ast.literal_eval(cell[:_MAX_CELL_CHARACTERS])
        except (ValueError, SyntaxError, MemoryError, RecursionError, TypeError):
            morphs = None
        if not isinstance(morphs, list | tuple) or not all(isinstance(morph, str) for morph in morphs):
            raise row.error(f"{cell[:60]!r} is not a list of morphs. Write it like ['un', 'do'].")
        if "".join(morphs) == row.cells["word"].strip() and any(morphs):
            origin = row.cells.get("origin", "").strip()
            resources[names.setdefault(origin.casefold(), origin)].append([morph for morph in morphs if morph])
    return dict(resources)


def read_morphology(path: Path, name: str, encoding: str | None = None) -> dict[str, Gold]:
    """By resource: Uzan et al.'s combined file names its own, and a SIGMORPHON 2022 file is `name`."""
    head = (line for line, _ in zip(text_lines(path, encoding), range(MAX_TITLE_LINES), strict=False))
    if any("gold_standard_segmentation" in line.lower() for line in head):
        resources = {origin or name: gold for origin, gold in _combined(path, encoding).items()}
    else:
        resources = {name: _sigmorphon(path, encoding)}
    if not any(resources.values()):
        raise UserError(
            f"{path} has no word whose morphs spell it. Give lines like `undo<tab>un @@do`, "
            "or a CSV with the columns Word and Gold_standard_segmentation."
        )
    return resources


@dataclass(frozen=True)
class Stimulus:
    spelling: str
    is_word: bool
    rt: float
    accuracy: float


def read_lexical_decision(path: Path, encoding: str | None = None) -> list[Stimulus]:
    stimuli, rows = [], list(read_rows(path, ["spelling", "lexicality", "rt", "accuracy"], encoding))
    for row, numbers in zip(rows, read_numbers(rows, ["rt", "accuracy"]), strict=True):
        spelling, kind = (row.cells.get(name, "").strip() for name in ("spelling", "lexicality"))
        if kind.lower() not in _LEXICALITY:
            raise row.error(f"lexicality is {kind!r}. Write W for a word, or N for a non-word.")
        rt, accuracy = numbers["rt"], numbers["accuracy"]
        if spelling and math.isfinite(rt + accuracy):
            stimuli.append(Stimulus(spelling, _LEXICALITY[kind.lower()], rt, accuracy))
    if len(stimuli) < 4:
        raise UserError(f"{path} has {len(stimuli)} complete rows, too few for a correlation. Add more.")
    if incomplete := len(rows) - len(stimuli):
        log.warning("%s: %d of %d rows lack a spelling, rt or accuracy, and are left out.", path, incomplete, len(rows))
    return stimuli
