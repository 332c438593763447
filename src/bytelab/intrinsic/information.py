"""What a split does to running text: Rényi efficiency, lengths, and how often it differs from the own method."""

from collections.abc import Iterable

import numpy as np
from scipy import sparse

from bytelab.corpus.text import Text
from bytelab.errors import UserError
from bytelab.intrinsic.resampling import ratio, weights, widened
from bytelab.segment.encoder import Encoder, pretokens_of

RENYI_ORDER = 2.5
MAX_GROUPS = 1000  # documents are dealt into groups, which the bootstrap resamples, so memory stays bounded


def renyi_efficiency(counts: np.ndarray, types: int) -> float:
    """Zouhar et al. 2023, over the log of the number of token types seen, as `tokenization-scorer` has it."""
    if types < 2:
        return np.nan
    return np.log(((counts / counts.sum()) ** RENYI_ORDER).sum()) / (1 - RENYI_ORDER) / np.log(types)


def _differing(pretokens: Text, encoders: tuple[Encoder, Encoder], position: int) -> int:
    """How many pre-tokens the two split differently."""
    if encoders[0] is encoders[1] or not len(pretokens):
        return 0
    ends = np.zeros(len(pretokens.data), bool)
    for encoder in encoders:
        ends[np.cumsum(encoder.vocabulary.lengths[encoder.split(pretokens, position)[0]]) - 1] ^= True
    return int(np.logical_or.reduceat(ends, pretokens.offsets[:-1]).sum())


def information_draws(
    documents: Iterable[Iterable[bytes]], encoder: Encoder, origins: np.ndarray | None = None
) -> dict[str, np.ndarray]:
    """If the documents are passages, `origins` numbers the source of each, and the sources are resampled."""
    vocabulary = encoder.vocabulary
    own = encoder if encoder.method.name == vocabulary.method else Encoder(vocabulary)
    counts = sparse.csr_array((MAX_GROUPS, len(vocabulary)))
    totals = np.zeros((MAX_GROUPS, 4))
    number = position = 0
    for batch in encoder.stream(documents):
        numbers = number + np.arange(len(batch.text))
        groups = (numbers if origins is None else origins[numbers]) % MAX_GROUPS
        for group, document in zip(groups, batch.text, strict=True):
            pretokens = pretokens_of(Text.of([document]), vocabulary) if own is not encoder else Text.of([])
            words = len(document.decode(errors="replace").split())
            totals[group] += len(document), words, len(pretokens), _differing(pretokens, (encoder, own), position)
            position += len(document)
        owners = np.repeat(groups, np.diff(batch.offsets))
        counts += sparse.coo_array((np.ones(len(batch.ids)), (owners, batch.ids)), counts.shape).tocsr()
        number += len(batch.text) - batch.continues
    if not position:
        raise UserError("There is no text to score. Check that the file is not empty.")
    used = totals[:, 0] > 0
    seen = np.flatnonzero(counts.sum(0))
    counts, w = counts[np.flatnonzero(used)][:, seen], weights(int(used.sum()))
    size, words, pretoken_count, differing = (w @ totals[used]).T
    tokens = w @ counts.sum(1)
    draws = {
        # A replicate misses rare types by construction, so the number seen stays that of the text.
        "renyi_efficiency": np.array([renyi_efficiency(row @ counts, len(seen)) for row in w]),
        "tokens_per_word": ratio(tokens, words),
        "bytes_per_token": ratio(size, tokens),
        "decoding_difference": differing / np.maximum(pretoken_count, 1),
    }
    return {name: np.maximum(0, widened(values, w.shape[1])) for name, values in draws.items()}
