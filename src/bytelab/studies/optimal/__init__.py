"""Vocabularies with a proof of how near they are to the best compression."""
