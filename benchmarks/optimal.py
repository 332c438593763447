"""The optimal builder beside BPE, GreedTok and SaGe: tokens under least-tokens, time and memory.

    python benchmarks/optimal.py TEXT --size 8192 [--seconds 50] [--builders bpe greedtok]

Times are those of the whole `bytelab vocab` command, reading and the exact check included.
"""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path

from measuring import BYTELAB, measured


def main(text: str, size: int, seconds: float, builders: list[str], folder: Path) -> None:
    print("| builder | tokens | over the bound | seconds | peak MB |\n|---|---|---|---|---|")
    output, proof, rows = str(folder / "tokenizer.json"), folder / "certificate.json", []
    for builder in builders:
        options = ["--seconds", str(seconds), "--certificate", str(proof)] if builder == "optimal" else []
        cost = measured([*BYTELAB, "vocab", text, "--builder", builder, "--size", str(size), "-o", output, *options])
        count = [*BYTELAB, "segment", text, "--vocab", output, "--method", "least-tokens", "--count"]
        rows.append((builder, int(subprocess.check_output(count)), *cost))
    bound = json.loads(proof.read_text())["lower_bound"]
    for builder, tokens, took, megabytes in rows:
        print(f"| {builder} | {tokens:,} | {tokens / bound - 1:.3%} | {took:.0f} | {megabytes:.0f} |")
    print(f"| checked bound | {bound:,} | | | |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text")
    parser.add_argument("--size", type=int, required=True)
    parser.add_argument("--seconds", type=float, default=50)
    parser.add_argument("--builders", nargs="+", default=["bpe", "greedtok"], help="beside optimal")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main(arguments.text, arguments.size, arguments.seconds, ["optimal", *arguments.builders], Path(scratch))
