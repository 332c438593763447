"""How far a given vocabulary is from the best one of its size, under its own pre-tokenizer."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from bytelab.corpus.text import Text
from bytelab.errors import UserError
from bytelab.segment.encoder import Encoder, pretokens_of
from bytelab.segment.vocabulary import Vocabulary
from bytelab.segment.words import count_words
from bytelab.vocab.builders.optimal import UNSPACED_BYTES, Limits, Search
from bytelab.vocab.certificate import certificate_of, checked_facts
from bytelab.vocab.training_text import is_unspaced


def certify(
    documents: Iterable[Iterable[bytes]], vocabulary: Vocabulary, limits: Limits
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The findings, and the certificate behind them."""
    published = vocabulary.published
    if published and not published.byte_level:
        raise UserError(
            "This tokenizer is not byte-level: it drops or replaces text, so its count and a bound cannot be "
            "compared. Use a byte-level one, such as openai-community/gpt2."
        )
    encoder, own_tokens = Encoder(vocabulary), 0

    def pretokens() -> Iterator[Text]:
        nonlocal own_tokens
        for batch in encoder.stream(documents):
            if lost := encoder.lost(batch):
                raise UserError(
                    f"This tokenizer changes this text ({'; '.join(published.changes) if published else ''}), as in "
                    f"{''.join(lost)[:20]!r}, so a bound would be of another text. Certify on the text as it comes out."
                )
            own_tokens += len(batch.ids)
            yield pretokens_of(batch.text, vocabulary)

    words = count_words(pretokens())
    if is_unspaced(words) and len(words.words.data) > 2 * UNSPACED_BYTES:
        raise UserError(
            f"A proof for text without spaces can hold {2 * UNSPACED_BYTES:,} bytes. Certify on a part of it."
        )
    if not len(words.counts):
        raise UserError("There is no text to certify on. Check that the files are not empty.")
    size = int(np.count_nonzero(vocabulary.lengths))  # special tokens compress nothing
    search = Search(words, size, limits)
    search.tokens = Encoder(vocabulary, "least-tokens").count(words)
    search.run(improve=False)
    certificate = certificate_of(search.relaxation, vocabulary.pretokenizer or "the tokenizer's own")
    own = {"size": size, "own_method": vocabulary.method, "own_tokens": own_tokens}
    return checked_facts(search.tokens, certificate) | own, certificate
