"""Tables that several studies have."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, cast

import numpy as np
import pandas as pd

from bytelab.config.pretokenizers import near_ceiling
from bytelab.config.records import RunRecord, ScoreRecord
from bytelab.studies.findings import Result, built
from bytelab.studies.labels import Role


def curves_table(results: list[Result], runs: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    """A row for each point of each run's curve, with those columns of the run."""
    curves = {each.id: cast(RunRecord, each.record).get("curve", []) for each in results if each.record}
    return pd.DataFrame(
        {name: run[name] for name in columns} | {name: value for name, value in point.items() if name != "seconds"}
        for run in runs.to_dict("records")
        for point in curves.get(run["id"], [])
    )


def pieces_rows(name: str, sentence: str, starts: Sequence[int]) -> list[dict[str, Any]]:
    """A row per piece, placed in characters. A character that is cut counts in fractions."""
    character_starts = np.cumsum([0, *(len(character.encode()) for character in sentence)])
    places = np.interp([*starts, character_starts[-1]], character_starts, np.arange(len(character_starts)))
    return [{"segmentation": name, "start": a, "end": b, "sentence": f"“{sentence}”"} for a, b in pairwise(places)]


def vocabulary_notes(results: list[Result]) -> list[str]:
    """On the scored vocabularies that had to learn from a sample, or that are near their pre-tokenizer's ceiling."""
    notes = []
    for labels, record in built(results, Role.SCORE, ScoreRecord):
        name, scores = f"{labels.builder} with {record['size']:,} tokens on {labels.corpus}", record["scores"]
        if sampled := record.get("sampled_bytes"):
            notes.append(f"{name} learned from a sample of {sampled / 1e6:.2g} MB, since that text has few spaces.")
        if labels.own is not False and "bytes_per_pretoken" in scores:
            note = near_ceiling(scores["bytes_per_token"]["estimate"], scores["bytes_per_pretoken"]["estimate"])
            notes += [f"{name}: {note}"] if note else []
    return list(dict.fromkeys(notes))
