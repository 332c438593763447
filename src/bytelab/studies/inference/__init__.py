"""Ways to split text with a given vocabulary (Uzan et al., arXiv 2403.01289)."""
