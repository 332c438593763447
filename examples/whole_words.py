"""A vocabulary builder of one's own: the pre-tokens that save the most bytes, and nothing smaller."""


def build(counts: dict[bytes, int], size: int) -> list[bytes]:
    """The tokens beside the 256 bytes."""
    words = sorted((word for word in counts if len(word) > 1), key=lambda word: -counts[word] * (len(word) - 1))
    return words[: size - 256]
