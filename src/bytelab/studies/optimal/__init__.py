"""Vocabularies with a proof of how near they are to the best compression."""

TITLE = "Optimal: vocabularies with a proof"
PLACE = 5
QUESTION = (
    "How close does a vocabulary come to the fewest tokens that any of its size could reach, and does coming closer "
    "give a better model?"
)
PAPERS = {
    "Nichol, “Finding Optimal Tokenizers”": "https://blog.aqnichol.com/2026/06/10/optimal-tokenizers/",
    "Tempus et al., “Tokenisation via Convex Relaxations”": "https://arxiv.org/abs/2605.22821",
}
HEADLINE = "excess"  # the figure that tells most
