"""Each supposed benefit of subwords, given to a byte model (Gigant et al., arXiv 2604.27263)."""

TITLE = "Simulation: what subwords do for a model"
PLACE = 2
QUESTION = (
    "Why does a model of subwords learn better than a model of bytes? Each supposed benefit of subwords is given to "
    "a byte model on its own, to see how much it lowers the loss."
)
PAPERS = {
    "Gigant, Peng and Quesnelle, “Decoupling the Benefits of Subword Tokenization for Language Model Training via "
    "Byte-level Simulation”": "https://arxiv.org/abs/2604.27263"
}
HEADLINE = "summary"  # the figure that tells most
IS_CENTRAL = True
