"""One sentence under several segmentations, for a picture."""

from bytelab.config.records import SampleRecord
from bytelab.config.specs import SampleSpec
from bytelab.corpus.scanning import cut_point
from bytelab.corpus.text import Text, load_text
from bytelab.segment.storing import segmenter
from bytelab.store import Workplace

MAX_CHARACTERS = 64


def first_sentence(text: Text) -> str:
    line = " ".join(max(text.head(2000), key=len).decode().split())
    return line.encode()[: cut_point(line.encode(), len(line[:MAX_CHARACTERS].encode()))].decode().strip()


def build_sample(spec: SampleSpec, place: Workplace) -> SampleRecord:
    store = place.store
    sentence = spec.sentence or first_sentence(load_text(store, spec.corpus, "test"))
    text = Text.of([sentence])
    starts = {each.id: segmenter(each, store, "test")[0](text, 0).starts.tolist() for each in spec.segmentations}
    return {"sentence": sentence, "starts": starts}
