"""Vocabularies, and the ways to split text with or without one."""
