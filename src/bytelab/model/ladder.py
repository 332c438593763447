"""One dial, the scale, sets a model's shape, unless a config spells the shape out."""

import math
from typing import TYPE_CHECKING

from bytelab.config.specs import BYTE_VALUES, ModelSpec
from bytelab.model.counts import hidden_width

if TYPE_CHECKING:  # the benchmarks run without pydantic
    from bytelab.config.schema import Size


def model_at(scale: float, width_per_scale: int, symbols: int = BYTE_VALUES) -> ModelSpec:
    """Scale s has s layers, s heads and width 128·s in Limisiewicz et al.; fractions fall in between."""
    layers = math.ceil(scale)
    head_width = 2 * max(2, round(width_per_scale * scale / layers / 2))  # rotation takes pairs
    return ModelSpec(layers * head_width, layers, layers, symbols)


def model_of(size: "Size", width_per_scale: int, symbols: int = BYTE_VALUES) -> ModelSpec:
    """What equals its default is left unset, so that a shape and the scale that gives it are one model."""
    if not (shape := size.shape):
        assert size.scale
        return model_at(size.scale, width_per_scale, symbols)
    return ModelSpec(
        shape.width,
        shape.layers,
        shape.heads,
        symbols,
        kv_heads=None if shape.kv_heads == shape.heads else shape.kv_heads,
        feed_forward=None if shape.feed_forward == hidden_width(shape.width) else shape.feed_forward,
        padded_symbols=shape.symbols if (shape.symbols or 0) > symbols else None,
    )
