"""What each language needs for what another says: in bytes its parity, and in tokens its premium."""

from bytelab.config.records import ParityRecord, PremiumRecord
from bytelab.config.specs import ParitySpec, PremiumSpec
from bytelab.corpus.parallel import halves, read_parallel
from bytelab.intrinsic.fairness import premium_draws
from bytelab.intrinsic.suite import summarize
from bytelab.segment.encoder import Encoder
from bytelab.segment.storing import stored_vocabulary
from bytelab.store import Workplace


def measure_parity(spec: ParitySpec, place: Workplace) -> ParityRecord:
    reference, text = read_parallel([place.store.file(spec.reference), place.store.file(spec.text)])
    return {"parity": sum(map(len, text)) / sum(map(len, reference)), "lines": len(text)}


def measure_premiums(spec: PremiumSpec, place: Workplace) -> PremiumRecord:
    texts = [halves(lines)[1] for lines in read_parallel([place.store.file(each) for each in spec.parallel])]
    encoder = spec.vocabulary and Encoder(stored_vocabulary(place.store, spec.vocabulary), spec.method)
    premiums, gini = premium_draws([list(map(len, encoder.encode(lines) if encoder else lines)) for lines in texts])
    *each, overall = summarize({str(n): draws for n, draws in enumerate([*premiums.T, gini])}).values()
    return {"premiums": each, "gini": overall}
