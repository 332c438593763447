"""Muon (Jordan et al. 2024), scaled so that its steps are as large as AdamW's (Liu et al., arXiv 2502.16982).

It takes the step of `torch.optim.Muon(adjust_lr_fn="match_rms_adamw")`. That class orthogonalises one matrix at a
time in bf16, which many CPUs run ten times slower than fp32, and it cannot step a sharded weight.
"""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor

from bytelab.model.operations import products
from bytelab.train.process_group import local, shard_like, whole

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


class Muon(torch.optim.Optimizer):
    matrices_only = True

    def __init__(self, params: Any, lr: float, momentum: float, weight_decay: float, capturable: bool = False) -> None:
        super().__init__(params, {"lr": lr, "momentum": momentum, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        """Overwrites the gradients. Matrices of one shape are orthogonalised together."""
        for group in self.param_groups:
            alike = defaultdict(list)
            for weight in group["params"]:
                if weight.grad is not None:
                    alike[weight.shape].append(weight)
                    if not self.state[weight]:
                        self.state[weight]["momentum"] = torch.zeros_like(weight)
            for shape, weights in alike.items():
                directions = [local(weight.grad) for weight in weights]
                means = [local(self.state[weight]["momentum"]) for weight in weights]
                torch._foreach_lerp_(means, directions, 1 - group["momentum"])
                torch._foreach_lerp_(directions, means, group["momentum"])  # Nesterov's look ahead
                stacked = torch.stack([whole(weight.grad) for weight in weights])
                changes = orthogonalize(stacked).mul_(group["lr"] * _ADAMW_RMS * max(shape) ** 0.5)
                own = [local(shard_like(change, like)) for change, like in zip(changes, weights, strict=True)]
                torch._foreach_mul_(list(map(local, weights)), 1 - group["lr"] * group["weight_decay"])
                torch._foreach_sub_(list(map(local, weights)), own)
