"""How much test text a verdict needs. The launcher asks too, so that a user hears of too little before models train."""

MIN_BYTES = 20_000
MIN_DOCUMENTS = 10


def too_little(size_bytes: int, documents: int | None) -> str:
    """Why a test text of that size can decide no claim, or nothing. `documents` is None if they are not recorded."""
    if size_bytes < MIN_BYTES:
        return f"the test text has {size_bytes:,} bytes, and a verdict needs {MIN_BYTES:,}"
    if documents is None:
        return "the test text's source documents are not recorded; running the config again adds them"
    if documents < MIN_DOCUMENTS:
        return f"a verdict needs test text from {MIN_DOCUMENTS} source documents, and this is from {documents}"
    return ""
