"""An optimizer of one's own: Lion (Chen et al., arXiv 2302.06675), which steps by the sign of a running mean."""

import torch


class Lion(torch.optim.Optimizer):
    def __init__(self, params, lr, weight_decay, mixing=0.9, memory=0.99):
        super().__init__(params, {"lr": lr, "weight_decay": weight_decay, "mixing": mixing, "memory": memory})

    @torch.no_grad()
    def step(self, closure=None):
        for group in self.param_groups:
            for weight in (weight for weight in group["params"] if weight.grad is not None):
                mean = self.state[weight].setdefault("mean", torch.zeros_like(weight))
                direction = weight.grad.lerp(mean, group["mixing"]).sign()
                weight -= group["lr"] * (direction + group["weight_decay"] * weight)
                mean.lerp_(weight.grad, 1 - group["memory"])
