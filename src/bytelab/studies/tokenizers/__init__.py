"""Bytes per token against vocabulary size and language."""
