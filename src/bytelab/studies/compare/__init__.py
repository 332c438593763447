"""A researcher's own question: any arms against a baseline, paired by seed."""

TITLE = "Compare: arms against a baseline"
PLACE = 0
QUESTION = "Does an arm, which is one way of building or training a model, predict text better than the baseline does?"
HEADLINE = "effects"  # the figure that tells most
