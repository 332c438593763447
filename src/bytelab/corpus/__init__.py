"""From sources of text to the byte store."""
