"""Llama 3's block: RMSNorm, rotary positions, fused attention and SwiGLU."""

import hashlib

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from bytelab.model.counts import hidden_width

ROPE_BASE = 500_000.0
NORM_EPSILON = 1e-5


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
        return F.rms_norm(x.float(), self.weight.shape, self.weight, NORM_EPSILON)


def rotation(positions: Tensor, head_width: int) -> Tensor:
    """positions [rows or 1, length] → cosines and sines [rows or 1, length, 1, head_width / 2, 2]."""
    exponents = torch.arange(0, head_width, 2, device=positions.device, dtype=torch.float32) / head_width
    angles = positions[:, :, None, None] * ROPE_BASE**-exponents
    return torch.stack([angles.cos(), angles.sin()], -1)


def rotate(x: Tensor, turn: Tensor) -> Tensor:
    """Turn each pair of neighbouring channels of x [rows, length, heads, head_width]."""
    pairs = x.float().unflatten(-1, (-1, 2))
    if torch.compiler.is_compiling():  # the compiler fuses real arithmetic, but not complex
        (a, b), (cos, sin) = pairs.unbind(-1), turn.unbind(-1)
        turned = torch.stack([a * cos - b * sin, a * sin + b * cos], -1)
    else:
        turned = torch.view_as_real(torch.view_as_complex(pairs) * torch.view_as_complex(turn))
    return turned.flatten(-2).type_as(x)


def attend(q: Tensor, k: Tensor, v: Tensor, window: int | None) -> Tensor:
    """Causal attention on [rows, heads, length, head_width], over the last `window` positions if given.

    A block of queries meets only its own block of keys and the one before, so the cost is linear in the length.
    """
    length = q.shape[2]
    if window is None or length <= window:
        return F.scaled_dot_product_attention(q, k, v, is_causal=True)
    spare = -length % window

    def blocks(x: Tensor, before: int) -> Tensor:
        return F.pad(x, (0, 0, before, spare)).flatten(0, 1).unflatten(1, (-1, window))

    def with_previous(x: Tensor) -> Tensor:
        padded = blocks(x, window)
        return torch.cat([padded[:, :-1], padded[:, 1:]], 2)

    query_at = torch.arange(length + spare, device=q.device).view(1, -1, window, 1)
    key_at = query_at[:, :, :1] + torch.arange(-window, window, device=q.device)
    visible = (key_at <= query_at) & (key_at > query_at - window) & (key_at >= 0)
    mixed = F.scaled_dot_product_attention(blocks(q, 0), with_previous(k), with_previous(v), visible)
    return mixed.reshape(*q.shape[:2], -1, q.shape[3])[:, :, :length]


class Block(nn.Module):
    def __init__(self, width: int, heads: int, window: int | None = None) -> None:
        super().__init__()
        self.heads, self.window = heads, window
        self.attention_norm, self.mlp_norm = Norm(width), Norm(width)
        self.query_key = linear(width, 2 * width)
        self.value = linear(width, width)
        self.attention_out = linear(width, width)
        self.gate, self.up = linear(width, hidden_width(width)), linear(width, hidden_width(width))
        self.mlp_out = linear(hidden_width(width), width)

    def forward(self, x: Tensor, turn: Tensor) -> Tensor:
        """x [rows, length, width]."""
        normed = self.attention_norm(x)
        q, k = rotate(self.query_key(normed).unflatten(-1, (2 * self.heads, -1)), turn).chunk(2, 2)
        v = self.value(normed).unflatten(-1, (self.heads, -1))
        mixed = attend(q.transpose(1, 2), k.transpose(1, 2), v.transpose(1, 2), self.window)
        x = x + self.attention_out(mixed.transpose(1, 2).flatten(2))
        normed = self.mlp_norm(x)
        return x + self.mlp_out(F.silu(self.gate(normed)) * self.up(normed))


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
