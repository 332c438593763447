"""Vocabularies with a proof of how near they are to the best compression."""

TITLE = "Optimal: vocabularies with a proof"
PLACE = 5
