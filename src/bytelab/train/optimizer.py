"""Clips the gradients, and steps the inner matrices by AdamW or Muon and all other weights by AdamW.

The inner matrices are those between the embedding and the head.
"""

from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw

from bytelab.config.specs import Optimizer
from bytelab.train.muon import Muon
from bytelab.train.team import Team, local

MAX_GRADIENT_NORM = 1.0
_KEYS = ("step", "exp_avg", "exp_avg_sq")


class AdamW:
    """torch's fused, functional form, which spares each process two seconds of importing the compiler."""

    def __init__(self, weights: Mapping[str, Tensor], betas: tuple[float, float], weight_decay: float) -> None:
        self.weights, self.betas, self.weight_decay = weights, betas, weight_decay
        self.moments = {
            name: (torch.zeros((), device=weight.device), torch.zeros_like(weight), torch.zeros_like(weight))
            for name, weight in weights.items()
        }

    def step(self, gradients: Mapping[str, Tensor], rate: float | Tensor) -> None:
        names = [name for name in self.weights if name in gradients]
        steps, means, squares = ([local(self.moments[name][index]) for name in names] for index in range(3))
        adamw(
            [local(self.weights[name]) for name in names], [local(gradients[name]) for name in names],
            means, squares, [], steps, fused=True, amsgrad=False, maximize=False, eps=1e-8,
            beta1=self.betas[0], beta2=self.betas[1], lr=rate, weight_decay=self.weight_decay,
        )  # fmt: skip

    def tensors(self) -> dict[str, Tensor]:
        return {f"{key}/{name}": t for name, own in self.moments.items() for key, t in zip(_KEYS, own, strict=True)}


class Optimizers:
    """Vectors are not decayed, and a weight without a gradient is left alone."""

    def __init__(self, module: nn.Module, settings: Optimizer, team: Team) -> None:
        self.weights, self.team = dict(module.named_parameters()), team
        linear = {f"{name}.weight" for name, each in module.named_modules() if isinstance(each, nn.Linear)}
        inner = {name: w for name, w in self.weights.items() if name in linear and name != "model.head.weight"}
        tables = {name: w for name, w in self.weights.items() if name not in inner and w.ndim > 1}
        vectors = {name: w for name, w in self.weights.items() if w.ndim <= 1}
        betas, decay, factor = settings.betas, settings.weight_decay, settings.embedding_rate_factor
        self.groups: list[tuple[AdamW | Muon, float]] = [
            (Muon(inner, settings.momentum, decay) if settings.name == "muon" else AdamW(inner, betas, decay), 1.0),
            (AdamW(tables, betas, decay), factor),
            (AdamW(vectors, betas, 0.0), factor),
        ]
        device = next(module.parameters()).device
        # A CUDA graph replays with the same arguments, so there the rate is a tensor that is overwritten.
        self._rate: float | Tensor = torch.zeros((), device=device) if device.type == "cuda" else 0.0

    def set_rate(self, learning_rate: float) -> None:
        self._rate = self._rate.fill_(learning_rate) if isinstance(self._rate, Tensor) else learning_rate

    @torch.no_grad()
    def step(self) -> None:
        gradients = {name: weight.grad for name, weight in self.weights.items() if weight.grad is not None}
        norm = self.team.gradient_norm(list(gradients.values()))
        torch._foreach_mul_(list(map(local, gradients.values())), (MAX_GRADIENT_NORM / (norm + 1e-6)).clamp(max=1))
        for group, factor in self.groups:
            group.step(gradients, self._rate * factor)
        for weight in self.weights.values():
            weight.grad = None

    def tensors(self) -> Mapping[str, Tensor]:
        """The weights and moments themselves, by their names in a checkpoint."""
        moments = {name: tensor for group, _ in self.groups for name, tensor in group.tensors().items()}
        return {f"weight/{name}": weight for name, weight in self.weights.items()} | moments
