"""A Llama-3-style model over bytes or subwords."""

from torch import Tensor, nn

from bytelab.config.specs import ModelSpec
from bytelab.model.layers import Block, Norm, linear
from bytelab.model.operations import sight


class Transformer(nn.Module):
    """The embedding and the head are applied by the caller, so that interventions can stand in between."""

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__()
        self.head_width = spec.width // spec.heads
        self.embedding = nn.Embedding(spec.symbols + 1, spec.width)
        self.blocks = nn.ModuleList(Block(spec.width) for _ in range(spec.layers))
        self.norm = Norm(spec.width)
        self.head = linear(spec.width, spec.symbols)

    def forward(self, x: Tensor, positions: Tensor) -> Tensor:
        """x [rows, length, width] and positions [rows or 1, length] → hidden states [rows, length, width]."""
        seen, flat = sight(positions, len(x), self.head_width), x.flatten(0, 1)
        for block in self.blocks:
            flat = block(flat, seen)
        return self.norm(flat).view_as(x)
