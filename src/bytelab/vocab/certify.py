"""How far a given vocabulary is from the best one of its size, under its own pre-tokenizer."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from bytelab.corpus.text import Text
from bytelab.errors import UserError
from bytelab.segment.encoder import Encoder, pretokens_of
from bytelab.segment.vocabulary import Vocabulary
from bytelab.segment.words import count_words
from bytelab.vocab.builders.optimal import Limits, Search
from bytelab.vocab.certificate import certificate_of, checked_facts


def certify(batches: Iterable[Text], vocabulary: Vocabulary, limits: Limits) -> tuple[dict[str, Any], dict[str, Any]]:
    """The findings, and the certificate behind them."""
    if vocabulary.frontend and not vocabulary.frontend.byte_level:
        raise UserError(
            "This tokenizer is not byte-level: it drops or replaces text, so its count and a bound cannot be "
            "compared. Use a byte-level one, such as openai-community/gpt2."
        )
    words = count_words(pretokens_of(batch, vocabulary) for batch in batches)
    if not len(words.counts):
        raise UserError("There is no text to certify on. Check that the files are not empty.")
    size = int(np.count_nonzero(vocabulary.lengths))  # special tokens compress nothing
    search = Search(words, size, limits)
    search.tokens = Encoder(vocabulary, "least-tokens").count(words)
    search.run(improve=False)
    certificate = certificate_of(search.relaxation)
    own = {"size": size, "own_method": vocabulary.method, "own_tokens": Encoder(vocabulary).count(words)}
    return checked_facts(search.tokens, certificate) | own, certificate
