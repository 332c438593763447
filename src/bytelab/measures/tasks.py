"""Reads minimal pairs and multiple-choice questions, in the formats that their makers publish."""

import random
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from bytelab.corpus.documents import field, json_objects
from bytelab.errors import UserError
from bytelab.reading import text_lines
from bytelab.tables import MAX_TITLE_LINES, read_rows

Pair = tuple[str, str]  # the good sentence, and the bad one
_BLIMP, _RUBLIMP = ("sentence_good", "sentence_bad"), ("source_sentence", "target_sentence")
_CLAMS = ("true", "false")


@dataclass(frozen=True)
class Question:
    query: str
    choices: list[str]
    gold: int


def _values(path: Path, where: str, row: Any, names: Sequence[str]) -> list[Any]:
    try:
        return [field(row, name) for name in names]
    except KeyError as error:
        raise UserError(f"{path}, {where}: there is no {error}. Each row needs {', '.join(names)}.") from None


def _text(path: Path, where: str, value: Any, name: str) -> str:
    if not isinstance(value, str) or not value.strip():
        raise UserError(f"{path}, {where}: {name} is {value!r:.40}. Give some text, or remove the row.")
    return value


def _clams(path: Path, encoding: str | None) -> Iterator[Pair]:
    """A good sentence, then each bad one that it is set against."""
    good, is_paired = None, True
    for number, line in enumerate(text_lines(path, encoding), 1):
        label, _, sentence = (cell.strip() for cell in line.partition("\t"))
        if not (label or sentence):
            continue
        expected = _CLAMS[:1] if good is None else _CLAMS if is_paired else _CLAMS[1:]
        if not sentence or "\t" in sentence or label.lower() not in expected:
            raise UserError(f"{path}, line {number}: expected `True<tab>sentence`, then `False<tab>sentence`.")
        if good and label.lower() == "false":
            yield good, sentence
        else:
            good = sentence
        is_paired = label.lower() == "false"
    if not is_paired:
        raise UserError(f"{path}: the last good sentence has no bad one after it. Is the file whole?")


def _pairs(path: Path, encoding: str | None, limit: int | None) -> Iterator[Pair]:
    head = "".join(islice(text_lines(path, encoding), MAX_TITLE_LINES)).lstrip().lower()
    names = _RUBLIMP if _RUBLIMP[0] in head and _BLIMP[0] not in head else _BLIMP
    if head.partition("\t")[0].strip() in _CLAMS:
        pairs = list(_clams(path, encoding))
        # Its files put all plural subjects first, so their first pairs would reward a mere liking for longer verbs.
        yield from random.Random(0).sample(pairs, limit) if limit and limit < len(pairs) else pairs
        return
    rows: Iterator[tuple[str, Any]] = json_objects(path, encoding, Counter())
    if not head.startswith(("{", "[")):
        fix = "Give pairs as BLiMP, RuBLiMP or CLAMS does."
        rows = ((f"line {row.line}", row.cells) for row in read_rows(path, names, encoding, fix=fix))
    for where, row in rows:
        good, bad = _values(path, where, row, names)
        yield _text(path, where, good, names[0]), _text(path, where, bad, names[1])


def _questions(path: Path, encoding: str | None) -> Iterator[Question]:
    for where, row in json_objects(path, encoding, Counter()):
        query, choices, gold = _values(path, where, row, ["query", "choices", "gold"])
        if not isinstance(query, str) or not isinstance(choices, list) or len(choices) < 2:
            raise UserError(f"{path}, {where}: `query` must be text, and `choices` a list of at least two answers.")
        if type(gold) is not int or not 0 <= gold < len(choices):
            raise UserError(f"{path}, {where}: gold is {gold!r:.40}. Give the right choice's number, counted from 0.")
        yield Question(query, [_text(path, where, choice, "a choice") for choice in choices], gold)


def _some(items: Iterator[Any], path: Path, limit: int | None) -> list[Any]:
    if not (found := list(islice(items, limit))):
        raise UserError(f"{path} holds no items. Check the file.")
    return found


def read_pairs(path: Path, limit: int | None = None, encoding: str | None = None) -> list[Pair]:
    return _some(_pairs(path, encoding, limit), path, limit)


def read_questions(path: Path, limit: int | None = None, encoding: str | None = None) -> list[Question]:
    return _some(_questions(path, encoding), path, limit)
