"""Training steps beside Hugging Face's Llama in eager mode, at the same shapes.

    python benchmarks/train.py [--device cuda]

It needs only torch, numpy and this package; without transformers it leaves the peer out.
"""

import argparse
import time
from dataclasses import replace
from importlib.util import find_spec

import numpy as np
import torch

from bytelab.config.specs import CorpusSpec, ModelSpec, Optimizer, RunSpec
from bytelab.corpus.text import Text
from bytelab.model.counts import hidden_width, shape_of
from bytelab.model.ladder import latent_at
from bytelab.segment.patchers import by_stride
from bytelab.train.data import Source
from bytelab.train.device import Device
from bytelab.train.trainer import Trainer

# Width, layers, context and rows.
SHAPES = {"cpu": [(64, 2, 64, 16), (128, 4, 64, 16)], "cuda": [(320, 4, 512, 32), (768, 12, 1024, 32)]}
TURNS, STEPS, RATE = 9, 10, 4


def ours(spec: RunSpec, device: Device):
    text = Text.of([np.random.default_rng(0).bytes(1 << 20)])
    source = Source(text, 256, patches=by_stride(text, RATE) if spec.model.local else None)
    trainer = Trainer(spec, shape_of(spec, RATE if spec.model.local else 1), source, source, device)
    steps = trainer.steps()
    return lambda: next(steps), trainer.step_flops(())


def peer(spec: RunSpec, device: Device):
    from transformers import LlamaConfig, LlamaForCausalLM

    model = spec.model
    shape = {"hidden_size": model.width, "intermediate_size": hidden_width(model.width), "vocab_size": 256}
    config = LlamaConfig(**shape, num_hidden_layers=model.layers, num_attention_heads=model.heads, use_cache=False)
    llama = LlamaForCausalLM(config).to(device.name)
    optimizer = torch.optim.AdamW(llama.parameters(), 1e-3, fused=True)
    inputs = torch.randint(256, (spec.batch_rows, spec.context_bytes), device=device.name)

    def step():
        with device.autocast():
            loss = llama(inputs, labels=inputs).loss
        loss.backward()
        torch.nn.utils.clip_grad_norm_(llama.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()

    return step, ours(spec, device)[1]


def seconds_per_step(step, device: Device) -> float:
    start = time.perf_counter()
    for _ in range(STEPS):
        step()
    if device.is_gpu:
        torch.cuda.synchronize()
    return (time.perf_counter() - start) / STEPS


def main(device: Device) -> None:
    print(device.description)
    print("\n| width × layers | model | ms per step | GFLOP/s | × the first |\n|---|---|---|---|---|")
    for width, layers, context, rows in SHAPES[device.name]:
        model = ModelSpec(width, layers, layers)
        spec = RunSpec(CorpusSpec(), model, Optimizer(1e-3), context, rows, 1, 0, steps=10**6, curve_points=1)
        entrants = {"Hugging Face Llama": peer(spec, device)} if find_spec("transformers") else {}
        entrants["bytelab"] = ours(spec, device)
        entrants["bytelab, latent"] = ours(
            replace(spec, model=latent_at(layers, width // layers, "half", context // 4)), device
        )
        times = [[seconds_per_step(step, device) for step, _ in entrants.values()] for _ in range(1 + TURNS)]
        medians = np.median(times[1:], 0)  # the first turn warms up and compiles
        rates = [flops / seconds for (_, flops), seconds in zip(entrants.values(), medians, strict=True)]
        for name, seconds, rate in zip(entrants, medians, rates, strict=True):
            print(f"| {width} × {layers} | {name} | {1e3 * seconds:.1f} | {rate / 1e9:.0f} | {rate / rates[0]:.2f} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=SHAPES, default="cpu")
    name = parser.parse_args().device
    main(Device(name, "bf16" if name == "cuda" else "fp32"))
