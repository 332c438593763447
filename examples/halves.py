"""An inference method of one's own: halve a word until the halves are tokens."""

from collections.abc import Callable


def split(word: bytes, is_token: Callable[[int, int], bool]) -> list[bytes]:
    """`is_token(start, end)` says whether `word[start:end]` is a token that may stand there."""

    def pieces(start: int, end: int) -> list[bytes]:
        if is_token(start, end):
            return [word[start:end]]
        middle = (start + end) // 2
        return pieces(start, middle) + pieces(middle, end)

    return pieces(0, len(word))
