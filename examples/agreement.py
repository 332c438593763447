"""A measure of one's own: by how many bits a model prefers a verb that agrees with its subject."""

PAIRS = [("The river is long.", "The river are long."), ("The rivers are long.", "The rivers is long.")]


def measure(model):
    right, wrong = zip(*PAIRS, strict=True)
    return (model.bits(wrong) - model.bits(right)).mean()
