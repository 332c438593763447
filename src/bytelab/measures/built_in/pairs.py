"""Accuracy on minimal pairs."""

from pathlib import Path

from bytelab.config.records import MeasureRecord
from bytelab.measures.accuracy import grade_pairs
from bytelab.measures.measuring import Detailed
from bytelab.measures.model import Model
from bytelab.measures.tasks import read_pairs


def measure(model: Model, files: list[Path], limit: int | None = None) -> Detailed:
    graded = grade_pairs(model, [pair for file in files for pair in read_pairs(file, limit)])
    return Detailed(MeasureRecord(values={"": graded.accuracy.estimate}, task=graded.facts))
