"""The peer: Hugging Face's Llama in eager mode, in the loop that its users would write.

As a program it trains one run: python benchmarks/llama.py RUN.json
"""

import json
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from bytelab.config.specs import ModelSpec
from bytelab.model.counts import BlockShape
from bytelab.train.device import Device


def network_like(model: ModelSpec, symbols: int) -> torch.nn.Module:
    from transformers import LlamaConfig, LlamaForCausalLM

    config = LlamaConfig(
        vocab_size=symbols, hidden_size=model.width, intermediate_size=BlockShape.of(model).feed_forward,
        num_hidden_layers=model.layers, num_attention_heads=model.heads, use_cache=False,
        rope_parameters={"rope_type": "default", "rope_theta": model.rope_base},
    )  # fmt: skip
    return LlamaForCausalLM(config)


def llama(model: ModelSpec, device: Device) -> tuple[Callable[[Tensor], None], Callable[[Tensor], Tensor]]:
    """A training step, and the loss alone. `device` gives the peer our settings of threads, memory and precision."""
    network = network_like(model, model.symbols).to(device.name)
    optimizer = torch.optim.AdamW(network.parameters(), 1e-3, fused=True)

    def loss_of(inputs: Tensor) -> Tensor:
        with device.autocast():
            return network(inputs, labels=inputs).loss

    def step(inputs: Tensor) -> None:
        loss_of(inputs).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()

    return step, loss_of


def main(run: dict) -> None:
    device = Device(run["device"], run["precision"])
    torch.manual_seed(run["seed"])
    step, loss_of = llama(ModelSpec(*run["model"]), device)
    text = torch.from_numpy(np.fromfile(run["text"], np.uint8)).to(device.name)
    rows, within = run["batch_rows"], torch.arange(run["context_bytes"], device=device.name)

    def batch() -> Tensor:
        return text[torch.randint(len(text) - len(within), (rows, 1), device=device.name) + within].long()

    for _ in range(run["steps"]):
        step(batch())
    with torch.no_grad():
        losses = [loss_of(batch()) for _ in range(max(1, run["eval_bytes"] // (rows * len(within))))]
    print(torch.stack(losses).mean().item())


if __name__ == "__main__":
    main(json.loads(Path(sys.argv[1]).read_text()))
