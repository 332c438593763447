"""A researcher's own question: any arms against a baseline, paired by seed."""

TITLE = "Compare: arms against a baseline"
PLACE = 0
