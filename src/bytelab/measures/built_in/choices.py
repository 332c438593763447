"""Accuracy on multiple-choice questions, and the right answers' bits per byte."""

from pathlib import Path

from bytelab.config.records import MeasureRecord
from bytelab.measures.accuracy import grade_questions
from bytelab.measures.measuring import Detailed
from bytelab.measures.model import Model
from bytelab.measures.tasks import read_questions


def measure(model: Model, files: list[Path], limit: int | None = None) -> Detailed:
    graded = grade_questions(model, [question for file in files for question in read_questions(file, limit)])
    values = {"": graded.accuracy.estimate, "bits_per_byte": graded.bits_per_byte}
    return Detailed(MeasureRecord(values=dict(values), task=graded.facts))
