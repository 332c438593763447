"""All of BLiMP, scored by `bytelab evaluate` and by lm-evaluation-harness on the exported model.

python benchmarks/blimp.py MODEL FOLDER

FOLDER holds BLiMP's .jsonl files. Both commands are timed whole, on one thread.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from measuring import BYTELAB, HEADER, Row

BATCH_SIZE = 64


def timed(*command: object) -> tuple[float, str]:
    start = time.perf_counter()
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    if result.returncode:
        sys.exit(result.stderr[-4000:])
    return time.perf_counter() - start, result.stdout


def by_the_harness(model: Path, files: list[Path], folder: Path) -> tuple[float, float]:
    """Seconds and accuracy. The task is the harness's own BLiMP, read from local files."""
    timed(*BYTELAB, "export", model, "-o", folder / "llama")
    rows = (json.loads(line) for file in files for line in file.read_text(encoding="utf-8").splitlines())
    pairs = ({name: row[name] for name in ("sentence_good", "sentence_bad")} for row in rows)
    (folder / "pairs.jsonl").write_text("".join(json.dumps(pair) + "\n" for pair in pairs))
    task = {
        "task": "pairs",
        "dataset_path": "json",
        "dataset_kwargs": {"data_files": {"test": str(folder / "pairs.jsonl")}, "cache_dir": str(folder / "cache")},
        "test_split": "test",
        "output_type": "multiple_choice",
        "doc_to_text": "",
        "doc_to_target": 0,
        "doc_to_choice": "{{[sentence_good, sentence_bad]}}",
        "target_delimiter": "",
        "metric_list": [{"metric": "acc"}],
    }
    (folder / "pairs.yaml").write_text(json.dumps(task))
    # It refuses a sentence that is longer than the context, so it is told of a longer one. That spares it our sliding.
    options = ["--model", "hf", "--model_args", f"pretrained={folder / 'llama'},max_length=512", "--device", "cpu"]
    options += ["--batch_size", str(BATCH_SIZE), "--tasks", "pairs", "--include_path", str(folder)]
    seconds, _ = timed(sys.executable, "-m", "lm_eval", *options, "--output_path", folder / "out")
    return seconds, json.loads(next(folder.glob("out/*/results*")).read_text())["results"]["pairs"]["acc,none"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = "1"
    files = sorted(arguments.folder.glob("*.jsonl"))
    ours, printed = timed(*BYTELAB, "evaluate", arguments.model, "--pairs", *files, "--json")
    found = json.loads(printed)
    with tempfile.TemporaryDirectory() as name:
        theirs, accuracy = by_the_harness(arguments.model, files, Path(name))
    work = f"{found['items']:,} pairs, {found['longer_than_context']:,} longer than the context"
    cells = f"{ours:.0f} s, accuracy {found['accuracy']['estimate']:.4f}", f"{theirs:.0f} s, accuracy {accuracy:.4f}"
    print(HEADER, Row(work, *cells, theirs / ours, 1.5), sep="\n")
