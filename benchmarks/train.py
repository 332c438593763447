"""Training speed beside its peers and its targets, as one table. docs/benchmarks.md has the method.

python benchmarks/train.py [--device cuda] [PART...]
"""

import argparse
import sys
from importlib.util import find_spec

import steps
import sweeps
import time_to_loss
from measuring import HEADER

from bytelab.errors import UserError
from bytelab.train.device import Device

# Each part, and what it needs beside torch and this package.
PARTS = {
    "steps": (steps.models, []),
    "interventions": (steps.interventions, []),
    "time-to-loss": (time_to_loss.time_to_loss, ["transformers"]),
    "sweep": (sweeps.sweep, ["snakemake", "transformers"]),
    "dry-run": (sweeps.dry_run, ["snakemake"]),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}; all by default")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    arguments = parser.parse_args()
    if wrong := set(arguments.parts) - set(PARTS):
        parser.error(f"there is no part {wrong.pop()}; choose from {', '.join(PARTS)}")
    try:
        device = Device(arguments.device, "bf16" if arguments.device == "cuda" else "fp32")
    except UserError:
        parser.error("torch finds no GPU; leave out --device")
    if not find_spec("transformers"):
        print("Without transformers, the peer is left out.", file=sys.stderr)
    print(f"{device.description}\n\n{HEADER}")
    for name in arguments.parts or PARTS:
        rows, needs = PARTS[name]
        if lacking := [module for module in needs if not find_spec(module)]:
            print(f"{name} is left out: it needs {' and '.join(lacking)}.", file=sys.stderr)
            continue
        for row in rows(device):
            print(row, flush=True)
