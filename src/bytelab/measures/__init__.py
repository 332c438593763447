"""Trained models in use, and numbers about them."""
