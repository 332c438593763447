"""What a split does to running text: Rényi efficiency, lengths, and how often it differs from the own method."""

import re
from collections.abc import Iterable

import numpy as np
from scipy import sparse

from bytelab.corpus.text import Text
from bytelab.errors import UserError
from bytelab.intrinsic.resampling import ratio, weights, widened
from bytelab.segment.encoder import Encoded, Encoder, pretokens_of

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
        ends[np.cumsum(encoder.filled.lengths[encoder.split(pretokens, position)[0]]) - 1] ^= True
    return int(np.logical_or.reduceat(ends, pretokens.offsets[:-1]).sum())


def _split_characters(batch: Encoded, encoder: Encoder) -> np.ndarray:
    """For each piece, whether it starts or ends inside a character, or shares one with its neighbour."""
    starts = encoder.segmentation(batch).starts
    is_inside = np.append(batch.text.data[starts] & 0xC0 == 0x80, False)
    is_inside[1:-1] |= (np.diff(starts) == 0) & (batch.text.data[starts[1:]] >= 0xC0)  # as byte fallback is mapped
    return is_inside[:-1] | is_inside[1:]


def information_draws(
    documents: Iterable[Iterable[bytes]], encoder: Encoder, origins: np.ndarray | None = None
) -> dict[str, np.ndarray]:
    """If the documents are passages, `origins` numbers the source of each, and the sources are resampled."""
    vocabulary = encoder.vocabulary
    own = encoder if encoder.method.name == vocabulary.method else Encoder(vocabulary)
    counts = sparse.csr_array((MAX_GROUPS, len(vocabulary)))
    totals, splitting = np.zeros((MAX_GROUPS, 4)), np.zeros(MAX_GROUPS)
    number = position = 0
    for batch in encoder.stream(documents):
        numbers = number + np.arange(len(batch.text))
        groups = (numbers if origins is None else origins[numbers]) % MAX_GROUPS
        for group, document in zip(groups, batch.text, strict=True):
            pretokens = pretokens_of(Text.of([document]), vocabulary)
            words = len(document.decode(errors="replace").split())
            totals[group] += len(document), words, len(pretokens), _differing(pretokens, (encoder, own), position)
            position += len(document)
        owners = np.repeat(groups, np.diff(batch.offsets))
        counts += sparse.coo_array((np.ones(len(batch.ids)), (owners, batch.ids)), counts.shape).tocsr()
        splitting += np.bincount(owners, _split_characters(batch, encoder), MAX_GROUPS)
        number += len(batch.text) - batch.continues
    if not counts.nnz:
        raise UserError("There is no text to score. Check that the file is not empty.")
    used = totals[:, 0] > 0
    seen = np.flatnonzero(counts.sum(0))
    counts, w = counts[np.flatnonzero(used)][:, seen], weights(int(used.sum()))
    size, words, pretoken_count, differing = (w @ totals[used]).T
    tokens, by_type = w @ counts.sum(1), (row @ counts for row in w)
    # A replicate misses rare types by construction. So Rényi's number of types stays that of the text, and the
    # replicates of that number give only its spread.
    renyi, types = np.transpose([(renyi_efficiency(row, len(seen)), np.sign(row).sum()) for row in by_type])
    types[1:] += len(seen) - types[1:].mean()
    digits = np.array([len(re.findall(r"\d", vocabulary.tokens[token].decode(errors="ignore"))) for token in seen])
    draws = {
        "renyi_efficiency": renyi,
        "tokens_per_word": ratio(tokens, words),
        "bytes_per_token": ratio(size, tokens),
        "decoding_difference": differing / np.maximum(pretoken_count, 1),
        "bytes_per_pretoken": ratio(size, pretoken_count),
        "split_character_share": ratio(w @ splitting[used], tokens),
        "vocabulary_used": types / len(vocabulary),
        "digits_per_token": ratio(w @ (counts @ digits), w @ (counts @ np.sign(digits))),
    }
    return {name: np.maximum(0, widened(values, w.shape[1])) for name, values in draws.items()}
