"""Ways to split text with a given vocabulary (Uzan et al., arXiv 2403.01289)."""

TITLE = "Inference: ways to split text with a vocabulary"
PLACE = 4
QUESTION = (
    "One vocabulary can split a word in many ways. Does the method of splitting matter, and is the simple greedy one "
    "as good as the method that the vocabulary was built for?"
)
PAPERS = {"Uzan, Schmidt, Tanner and Pinter, “Greed is All You Need”": "https://arxiv.org/abs/2403.01289"}
HEADLINE = "methods"  # the figure that tells most
