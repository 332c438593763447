"""One sentence under several segmentations, for a picture."""

from bytelab.config.specs import SampleSpec
from bytelab.corpus.building import cut_point
from bytelab.corpus.text import Text, load_text
from bytelab.segment.storing import segmenter
from bytelab.store import Record, Store

MAX_CHARACTERS = 64


def build_sample(spec: SampleSpec, store: Store) -> Record:
    sentence = spec.sentence
    if sentence is None:
        document = max(load_text(store, spec.corpus, "test").head(2000), key=len)
        line = " ".join(document.decode().split()).encode()
        sentence = line[: cut_point(line, len(line.decode()[:MAX_CHARACTERS].encode()))].decode().strip()
    text = Text.of([sentence])
    starts = {each.id: segmenter(each, store, "test")[0](text, 0).starts.tolist() for each in spec.segmentations}
    return {"sentence": sentence, "starts": starts}
