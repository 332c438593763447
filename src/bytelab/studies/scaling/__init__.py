"""The compute-optimal compression rate (Limisiewicz et al., arXiv 2605.01188)."""

TITLE = "Scaling: the compute-optimal compression rate"
PLACE = 3
QUESTION = (
    "For a fixed amount of compute, how many bytes should a model read as one piece, and how should that compute be "
    "divided between the model's size and the text?"
)
PAPERS = {"Limisiewicz et al., “Compute Optimal Tokenization”": "https://arxiv.org/abs/2605.01188"}
HEADLINE = "loss_by_rate"  # the figure that tells most
