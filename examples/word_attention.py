"""Attention that reaches only the current word and the ones just before it."""

from dataclasses import dataclass

from bytelab import Intervention


@dataclass(frozen=True)
class WordAttention(Intervention):
    words: int = 2

    def attention(self, allowed, batch):
        # A space opens the next word, and so does the start of a document (256).
        opens = (batch.inputs <= ord(" ")) | (batch.inputs == 256)
        word = opens.cumsum(1)  # [rows, positions]
        return allowed & (word[:, :, None] - word[:, None, :] < self.words)
