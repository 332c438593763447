"""Scores that need no trained model."""
