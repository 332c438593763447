"""Bytes per token against vocabulary size and language."""

TITLE = "Tokenizers"
PLACE = 1
