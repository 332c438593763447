"""Bytes per token against vocabulary size and language."""

TITLE = "Tokenizers"
PLACE = 1
QUESTION = "How far does a vocabulary of a given size compress each text?"
HEADLINE = "compression"  # the figure that tells most
IS_BACKGROUND = True
