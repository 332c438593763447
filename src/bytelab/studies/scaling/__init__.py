"""The compute-optimal compression rate (Limisiewicz et al., arXiv 2605.01188)."""
