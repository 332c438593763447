"""Llama 3's block: RMSNorm, rotary positions, fused attention and SwiGLU."""

import hashlib

import torch
from torch import Tensor, nn

from bytelab.model.counts import hidden_width
from bytelab.model.operations import Sight, rms_norm, self_attention, swiglu


def generator_for(seed: int, name: str) -> torch.Generator:
    """A stream of its own for each named tensor, so that adding one leaves the others as they were."""
    key = hashlib.blake2b(f"{seed} {name}".encode(), digest_size=7).digest()
    return torch.Generator().manual_seed(int.from_bytes(key, "little"))


def linear(inputs: int, outputs: int) -> nn.Linear:
    return nn.Linear(inputs, outputs, bias=False)


class Norm(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(width))

    def forward(self, x: Tensor) -> Tensor:
        return rms_norm(x, self.weight)


class Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.attention_norm, self.mlp_norm = Norm(width), Norm(width)
        self.query_key = linear(width, 2 * width)
        self.value = linear(width, width)
        self.attention_out = linear(width, width)
        self.gate, self.up = linear(width, hidden_width(width)), linear(width, hidden_width(width))
        self.mlp_out = linear(hidden_width(width), width)

    def forward(self, x: Tensor, seen: Sight) -> Tensor:
        """x [rows · length, width]."""
        normed = self.attention_norm(x)
        x = x + self.attention_out(self_attention(self.query_key(normed), self.value(normed), seen))
        normed = self.mlp_norm(x)
        return x + self.mlp_out(swiglu(self.gate(normed), self.up(normed)))


MATRIX_GAIN = 0.5
EMBEDDING_DEVIATION = 0.3


@torch.no_grad()
def initialize(model: nn.Module, seed: int, depth: int) -> None:
    """Matrices scale with their fan-in, and those that write to the residual stream with the depth too."""
    for name, weight in model.named_parameters():
        if weight.ndim == 1:
            weight.fill_(1)
            continue
        deviation = MATRIX_GAIN / weight.shape[1] ** 0.5
        if "embedding" in name:
            deviation = EMBEDDING_DEVIATION
        elif name.endswith("_out.weight"):
            deviation /= (2 * depth) ** 0.5
        weight.normal_(0, deviation, generator=generator_for(seed, name))
