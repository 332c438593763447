"""A Llama-3-style model over bytes or subwords."""

from torch import Tensor, nn

from bytelab.config.specs import ModelSpec
from bytelab.model.counts import BlockShape
from bytelab.model.layers import Block, Linear, Norm
from bytelab.model.operations import sight


class Transformer(nn.Module):
    """The embedding and the head are applied by the caller, so that interventions can stand in between."""

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__()
        self.head_width, self.rope_base = spec.head_width, spec.rope_base
        self.embedding = nn.Embedding(spec.inputs, spec.width)
        self.blocks = nn.ModuleList(Block(BlockShape.of(spec)) for _ in range(spec.layers))
        self.norm = Norm(spec.width)
        self.head = Linear(spec.width, spec.outputs)

    def forward(self, x: Tensor, positions: Tensor) -> Tensor:
        """x [rows, length, width] and positions [rows or 1, length] → hidden states [rows, length, width]."""
        seen, flat = sight(positions, len(x), self.head_width, base=self.rope_base), x.flatten(0, 1)
        for block in self.blocks:
            flat = block(flat, seen)
        return self.norm(flat).view_as(x)
