"""Regroups streamed documents into batches. A long one is cut only where that changes no token."""

import re
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from bytelab.corpus.text import Text
from bytelab.segment.patterns import NAMES
from bytelab.segment.pretokenize import pretokenize

# By byte: no white space ends in it. A space after such a byte starts a pre-token under every named pattern but
# `phrases`, and no normal form of Unicode reaches across it.
IS_SOLID = np.ones(256, bool)
IS_SOLID[[*range(9, 14), *range(0x1C, 0x21), *range(0x80, 0x8B), 0x9F, 0xA0, 0xA8, 0xA9, 0xAF]] = False
_SAFE_SPACE = re.compile(b"(?<=[%s]) " % re.escape(bytes(np.flatnonzero(IS_SOLID).tolist())))

# Given a text, a start that is safe and a place to aim at, the place for the next cut, or None.
Cutter = Callable[[bytes, int, int], int | None]


def never(text: bytes, start: int, aim: int) -> None:
    return None


def at_a_space(text: bytes, start: int, aim: int) -> int | None:
    found = _SAFE_SPACE.search(text, aim, 2 * aim - start)
    return found.start() if found else None


def between_pretokens(pretokenizer: str) -> Cutter:
    def cut(text: bytes, start: int, aim: int) -> int | None:
        if pretokenizer in NAMES and pretokenizer != "phrases" and (place := at_a_space(text, start, aim)):
            return place
        window = pretokenize(Text.of([text[start:aim]]), pretokenizer)
        bounds = window.offsets[1:-2]  # the last two may depend on what follows
        # White space that ends a text is matched otherwise, so it is cut only for want of anything else.
        bounds = bounds[IS_SOLID[window.data[bounds - 1]]] if IS_SOLID[window.data[bounds - 1]].any() else bounds
        return start + int(bounds[-1]) if len(bounds) else None

    return cut


def batches(documents: Iterable[Iterable[bytes]], size_bytes: int, cutter: Cutter) -> Iterator[tuple[Text, bool]]:
    """Texts of about `size_bytes`. The flag says that a text's last document goes on in the next one."""
    parts: list[bytes] = []
    held = 0
    for document in documents:
        blocks, size, reach = list[bytes](), 0, size_bytes
        for block in document:
            blocks.append(block)
            if (size := size + len(block)) <= 2 * reach:
                continue
            pending, start = b"".join(blocks), 0
            while len(pending) - start > 2 * reach:
                if (cut := cutter(pending, start, start + reach)) is None:
                    reach *= 2
                    continue
                yield Text.of([*parts, pending[start:cut]]), True
                parts, held, start, reach = [], 0, cut, size_bytes
            blocks, size = [pending[start:]], len(pending) - start
        parts.append(b"".join(blocks))
        held += size + 1
        if held >= size_bytes:
            yield Text.of(parts), False
            parts, held = [], 0
    if parts:
        yield Text.of(parts), False
