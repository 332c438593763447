"""How a byte-level tokenizer.json spells bytes."""


def _byte_alphabet() -> str:
    """GPT-2's convention: a printable byte stands for itself, and the others take U+0100 onwards."""
    spare = iter(range(256, 512))
    return "".join(chr(b if chr(b).isprintable() and b != 32 else next(spare)) for b in range(256))


ALPHABET = _byte_alphabet()
_TO_BYTES = {ord(character): value for value, character in enumerate(ALPHABET)}


def spell(token: bytes) -> str:
    return token.decode("latin-1").translate(ALPHABET)


def unspell(spelling: str) -> bytes:
    return spelling.translate(_TO_BYTES).encode("latin-1")
