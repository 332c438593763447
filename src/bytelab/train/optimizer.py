"""Fused AdamW with clipping. torch's functional form spares each process two seconds of importing the compiler."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw

from bytelab.train.team import Team, local

BETAS = (0.9, 0.95)
MAX_GRADIENT_NORM = 1.0
_KEYS = ("step", "exp_avg", "exp_avg_sq")


class AdamW:
    """Vectors are not decayed, and a weight without a gradient is left alone."""

    def __init__(self, module: nn.Module, weight_decay: float, team: Team) -> None:
        self.weights, self.weight_decay, self.team = dict(module.named_parameters()), weight_decay, team
        self.moments = {
            name: (torch.zeros((), device=weight.device), torch.zeros_like(weight), torch.zeros_like(weight))
            for name, weight in self.weights.items()
        }

    @torch.no_grad()
    def step(self, learning_rate: float) -> None:
        gradients = {name: weight.grad for name, weight in self.weights.items() if weight.grad is not None}
        norm = self.team.gradient_norm(list(gradients.values()))
        torch._foreach_mul_(list(map(local, gradients.values())), (MAX_GRADIENT_NORM / (norm + 1e-6)).clamp(max=1))
        for is_matrix in (True, False):
            names = [name for name, gradient in gradients.items() if (gradient.ndim > 1) == is_matrix]
            steps, means, squares = ([local(self.moments[name][index]) for name in names] for index in range(3))
            adamw(
                [local(self.weights[name]) for name in names], [local(gradients[name]) for name in names],
                means, squares, [], steps, fused=True, amsgrad=False, maximize=False, eps=1e-8,
                beta1=BETAS[0], beta2=BETAS[1], lr=learning_rate, weight_decay=self.weight_decay * is_matrix,
            )  # fmt: skip
        for weight in self.weights.values():
            weight.grad = None

    def tensors(self) -> Mapping[str, Tensor]:
        """The weights and moments themselves, by their names in a checkpoint."""
        moments = {f"{key}/{name}": t for name, own in self.moments.items() for key, t in zip(_KEYS, own, strict=True)}
        return {f"weight/{name}": weight for name, weight in self.weights.items()} | moments
