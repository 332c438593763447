"""A vocabulary: its tokens, and whatever else its builder learned."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from bytelab.config.methods import METHODS
from bytelab.errors import UserError, unknown
from bytelab.segment.foreign import Frontend

BYTES = tuple(bytes([value]) for value in range(256))


@dataclass(frozen=True, repr=False)
class Vocabulary:
    """A token's id is its index. An empty token is a special one, which no text produces."""

    tokens: tuple[bytes, ...]
    method: str  # its own
    merges: tuple[tuple[int, int], ...] | None = None  # pairs of ids, in learned order
    scores: tuple[float, ...] | None = None  # log probabilities
    continuing: frozenset[int] | None = None  # WordPiece: ids that go on a word, while the others start one
    pretokenizer: str | Frontend = "gpt2"

    @classmethod
    def from_tokens(cls, tokens: Iterable[bytes], method: str = "least-tokens") -> Self:
        """The 256 bytes, then the longer `tokens` in their order."""
        return cls(tuple(dict.fromkeys([*BYTES, *filter(None, tokens)])), method)

    def __len__(self) -> int:
        return len(self.tokens)

    def __repr__(self) -> str:
        return f"Vocabulary({len(self)} tokens, {self.method})"

    @property
    def frontend(self) -> Frontend | None:
        return None if isinstance(self.pretokenizer, str) else self.pretokenizer

    @property
    def lossless(self) -> bool:
        """Whether the ids alone give back any text."""
        return self.frontend is None or self.frontend.lossless

    @property
    def methods(self) -> list[str]:
        """The inference methods that it supports."""
        lacking = {
            "merges": self.merges is None,
            "dropout": self.merges is None,
            "likelihood": self.scores is None,
            "sampling": self.scores is None,
            "priority": self.method != "priority",
        }
        return [method for method in METHODS if not lacking.get(method)]

    def require(self, method: str) -> None:
        if method not in METHODS:
            raise unknown("method", method, METHODS)
        if method not in self.methods:
            need = {"likelihood": "token scores", "sampling": "token scores", "priority": "GreedTok's order"}.get(
                method, "merges"
            )
            raise UserError(
                f"The method {method} needs {need}, which this vocabulary lacks. Use one of: {', '.join(self.methods)}."
            )

    @cached_property
    def lengths(self) -> np.ndarray:
        return np.array([len(token) for token in self.tokens], np.int64)

    @cached_property
    def ids_by_token(self) -> tuple[dict[bytes, int], dict[bytes, int]]:
        """The tokens that may start a word, and those that may go on one."""
        tokens, continuing = list(enumerate(self.tokens)), self.continuing
        initial = {token: index for index, token in tokens if token and index not in (continuing or ())}
        return initial, {token: index for index, token in tokens if index in continuing} if continuing else initial
