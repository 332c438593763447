"""Each supposed benefit of subwords, given to a byte model (Gigant et al., arXiv 2604.27263)."""

TITLE = "Simulation: what subwords do for a model"
PLACE = 2
