"""One dial, the scale, sets a model's shape."""

import math

from bytelab.config.specs import BYTE_VALUES, LocalSpec, ModelSpec


def model_at(scale: float, width_per_scale: int, symbols: int = BYTE_VALUES) -> ModelSpec:
    """Scale s has s layers, s heads and width 128·s in Limisiewicz et al.; fractions fall in between."""
    layers = math.ceil(scale)
    head_width = 2 * max(2, round(width_per_scale * scale / layers / 2))  # rotation takes pairs
    return ModelSpec(layers * head_width, layers, layers, symbols)


def latent_at(scale: float, width_per_scale: int, local: str, window: int) -> ModelSpec:
    """`local` is "paper" for the paper's local modules, or "half" for ones of half the global width."""
    model = model_at(scale, width_per_scale)
    layers = math.ceil(scale / 4)
    if local == "paper":
        pieces = math.ceil(scale / 8)
        modules = LocalSpec(64 * (8 + 2 * pieces), layers, 8 + 2 * pieces, pieces, window)
    else:
        heads = max(1, model.width // 64)
        modules = LocalSpec(heads * 4 * max(2, round(model.width / heads / 8)), layers, heads, 2, window)
    return ModelSpec(model.width, model.layers, model.heads, local=modules)
