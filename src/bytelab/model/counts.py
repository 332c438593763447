"""Parameters and FLOPs by formula.

FLOPs are those of matrix products, as torch's counter has them: two per multiply-add, and twice the forward
pass for the backward one. Causal attention counts in full, masked half included.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

from bytelab.config.specs import ModelSpec, RunSpec

PASSES = 3
MATRIX_GAIN = 0.5  # a matrix starts with this deviation over the root of its fan-in
EMBEDDING_DEVIATION = 0.3


def hidden_width(width: int) -> int:
    """SwiGLU at 8/3, which gives a feed-forward block 8·width² parameters."""
    step = 8 if width < 512 else 64
    return step * round(8 * width / 3 / step)


class BlockShape(NamedTuple):
    width: int
    kv_width: int  # of the keys of all heads together, and of the values
    feed_forward: int

    @classmethod
    def plain(cls, width: int) -> Self:
        return cls(width, width, hidden_width(width))

    @classmethod
    def of(cls, model: ModelSpec) -> Self:
        kv_width = model.head_width * (model.kv_heads or model.heads)
        return cls(model.width, kv_width, model.feed_forward or hidden_width(model.width))

    @property
    def matrix_parameters(self) -> int:
        return self.width * (2 * self.width + 2 * self.kv_width + 3 * self.feed_forward)


def trunk_parameters(model: ModelSpec) -> int:
    """N: the blocks of the plain or global model, without embeddings, head or local modules."""
    return model.layers * (BlockShape.of(model).matrix_parameters + 2 * model.width)


def _bridge_parameters(model: ModelSpec) -> int:
    """Into and out of the global model, where a patch's pieces do not add up to its width."""
    assert model.local
    state = model.local.pieces * model.local.width
    return 0 if state == model.width else 2 * state * model.width


def total_parameters(model: ModelSpec) -> int:
    local = model.local
    outer_width = local.width if local else model.width
    total = trunk_parameters(model) + (model.inputs + model.outputs + 1) * outer_width
    if local:
        width, selects = local.width, local.pieces > 1
        blocks = 2 * (BlockShape.plain(width).matrix_parameters + 2 * width)
        cross = (4 * width**2 + 2 * width) + (2 * width**2 + width) * (1 + selects)
        total += local.layers * (blocks + cross) + local.pieces * width + _bridge_parameters(model)
    return total


def _stack_flops(block: BlockShape, layers: int, positions: float, keys: float) -> float:
    return PASSES * layers * positions * (2 * block.matrix_parameters + 4 * keys * block.width)


@dataclass(frozen=True)
class Flops:
    """Of training on one row."""

    trunk: float
    head: float
    local: float = 0.0

    @property
    def total(self) -> float:
        return self.trunk + self.head + self.local


def row_flops(model: ModelSpec, positions: int, patches: float = 0) -> Flops:
    if not (local := model.local):
        trunk = _stack_flops(BlockShape.of(model), model.layers, positions, positions)
        return Flops(trunk, PASSES * 2 * positions * model.width * model.outputs)
    width, blocked = local.width, positions > local.window
    attended = math.ceil(positions / local.window) * local.window * 2 * local.window if blocked else positions**2
    stacks = _stack_flops(BlockShape.plain(width), 2 * local.layers, positions, attended / positions)
    pieces = patches * local.pieces
    # Pooling projects queries and outputs per piece, and keys and values per byte; unpooling, the reverse.
    projections = 2 * (pieces + positions) + (pieces + positions) * (1 + (local.pieces > 1))
    cross = PASSES * 2 * (local.layers * projections * width**2 + patches * _bridge_parameters(model))
    trunk = _stack_flops(BlockShape.of(model), model.layers, patches, patches)
    return Flops(trunk, PASSES * 2 * positions * width * model.outputs, stacks + cross)


def patch_slots(context_bytes: int, rate: float) -> int:
    """Room for a row's patches: the mean, and the larger of a tenth and two binomial deviations."""
    mean = context_bytes / rate
    return min(context_bytes, math.ceil(mean + max(0.1 * mean, 2 * math.sqrt(mean * max(0, 1 - 1 / rate)))))


@dataclass(frozen=True)
class Shape:
    """The static shapes and the length of a run."""

    positions: int
    slots: int
    steps: int
    flops: Flops
    padding_flops: float  # per row, on empty patch slots, where shapes are static
    row_bytes: float


def shape_of(spec: RunSpec, rate: float = 1.0) -> Shape:
    """`rate` is the bytes per piece of the run's segmentation on training text."""
    positions, slots, padding = spec.context_bytes, 0, 0.0
    if spec.family == "subword" and spec.budget_flops:
        positions = max(2, round(spec.context_bytes / rate))
    flops = row_flops(spec.model, positions, positions / rate)
    if spec.model.local:
        slots = patch_slots(positions, rate)
        padding = row_flops(spec.model, positions, slots).total - flops.total
    steps = spec.steps or max(1, round((spec.budget_flops or 0) / (flops.total * spec.batch_rows)))
    return Shape(positions, slots, steps, flops, padding, positions * (rate if spec.family == "subword" else 1))


def last_step(until: float, steps: int) -> int:
    """How many steps an intervention lasts."""
    return round(until * steps)


def expected_bytes(spec: RunSpec, shape: Shape) -> float:
    """The text that a run will read."""
    extra = sum((each.reads - 1) * last_step(each.until, shape.steps) for each in spec.interventions)
    return (shape.steps + extra) * spec.batch_rows * shape.row_bytes
