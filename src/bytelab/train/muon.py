"""Muon (Jordan et al. 2024), scaled so that its steps are as large as AdamW's (Liu et al., arXiv 2502.16982).

It takes the step of `torch.optim.Muon(adjust_lr_fn="match_rms_adamw")`. That class orthogonalises one matrix at a
time in bf16, which many CPUs run ten times slower than fp32, and it cannot step a sharded weight.
"""

from collections import defaultdict
from collections.abc import Mapping

import torch
from torch import Tensor

from bytelab.model.operations import products
from bytelab.train.team import local, shard_like, whole

_QUINTIC = (3.4445, -4.7750, 2.0315)
_ITERATIONS = 5
_ADAMW_RMS = 0.2


def orthogonalize(matrices: Tensor) -> Tensor:
    """Newton-Schulz on [matrices, rows, columns]: brings every singular value near 1."""
    if matrices.shape[1] < matrices.shape[2]:  # so that the Gram matrix is the smaller of the two
        return orthogonalize(matrices.mT.contiguous()).mT
    a, b, c = _QUINTIC
    x = matrices / torch.linalg.vector_norm(matrices, dim=(1, 2), keepdim=True).clamp_min(1e-7)
    x = x.bfloat16() if x.is_cuda else x
    for _ in range(_ITERATIONS):
        gram = products(x.mT, x)
        polynomial = products(gram, gram).mul_(c).add_(gram, alpha=b)
        polynomial.diagonal(dim1=1, dim2=2).add_(a)
        x = products(x, polynomial)
    return x.float()


class Muon:
    def __init__(self, weights: Mapping[str, Tensor], momentum: float, weight_decay: float) -> None:
        self.weights, self.momentum, self.weight_decay = weights, momentum, weight_decay
        self.means = {name: torch.zeros_like(weight) for name, weight in weights.items()}

    def step(self, gradients: Mapping[str, Tensor], rate: float | Tensor) -> None:
        """Overwrites the gradients. Matrices of one shape are orthogonalised together."""
        names = [name for name in self.weights if name in gradients]
        directions, means = [local(gradients[name]) for name in names], [local(self.means[name]) for name in names]
        torch._foreach_lerp_(means, directions, 1 - self.momentum)
        torch._foreach_lerp_(directions, means, self.momentum)  # Nesterov's look ahead
        alike = defaultdict(list)
        for name in names:
            alike[self.weights[name].shape].append(name)
        for shape, group in alike.items():
            weights = [self.weights[name] for name in group]
            stacked = torch.stack([whole(gradients[name]) for name in group])
            changes = orthogonalize(stacked).mul_(rate * _ADAMW_RMS * max(shape) ** 0.5)
            own = [local(shard_like(change, like)) for change, like in zip(changes, weights, strict=True)]
            torch._foreach_mul_(list(map(local, weights)), 1 - rate * self.weight_decay)
            torch._foreach_sub_(list(map(local, weights)), own)

    def tensors(self) -> dict[str, Tensor]:
        return {f"momentum/{name}": mean for name, mean in self.means.items()}
