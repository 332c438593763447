"""Where a model cuts text: into how many bytes a piece, and one sentence for a picture."""

from bytelab.config.records import MeasureRecord
from bytelab.corpus.text import Text
from bytelab.measures.measuring import Detailed
from bytelab.measures.model import Model
from bytelab.segment.sample import first_sentence


def measure(model: Model, text: Text, sentence: str | None = None) -> Detailed:
    sentence = sentence or first_sentence(text)
    values = {"": len(text.data) / len(model.starts(text))}
    return Detailed(
        MeasureRecord(values=dict(values), sentence=sentence, starts=model.starts(Text.of([sentence])).tolist())
    )
