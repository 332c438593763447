"""Builders of vocabularies, one to a file, and bounds on how well any can compress."""
