"""Ways to split text with a given vocabulary (Uzan et al., arXiv 2403.01289)."""

TITLE = "Inference: ways to split text with a vocabulary"
PLACE = 4
