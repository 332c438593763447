"""Bits per byte on another corpus, by the rules of a run's own test loss."""

import numpy as np

from bytelab.config.records import MeasureRecord
from bytelab.corpus.text import Text
from bytelab.measures.measuring import Detailed
from bytelab.measures.model import Model


def measure(model: Model, text: Text) -> Detailed:
    losses, pieces = model.losses(text), np.diff(np.searchsorted(model.starts(text), text.offsets))
    return Detailed(MeasureRecord(values={"": losses.bpb}, documents=losses.by_passage(), pieces=pieces.tolist()))
