"""The compute-optimal compression rate (Limisiewicz et al., arXiv 2605.01188)."""

TITLE = "Scaling: the compute-optimal compression rate"
PLACE = 3
