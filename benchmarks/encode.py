"""Encoding speed beside tiktoken and gigatoken, with GPT-2's vocabulary, and how it scales with the text.

python benchmarks/encode.py TEXT [--threads 2]
"""

import argparse
import os
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
from measuring import BYTELAB, measured

from bytelab import Encoder, load_vocabulary
from bytelab.config.specs import Reading
from bytelab.corpus.documents import read_documents
from bytelab.corpus.download import published_tokenizer
from bytelab.segment.pretokenize import GPT2_PATTERN

GPT2 = "openai-community/gpt2"
REPEATS = 3


def contenders(documents: list[bytes], threads: int) -> dict:
    """For each, a function that makes a fresh encoder, so with a cold cache, and returns its timed call."""
    os.environ["RAYON_NUM_THREADS"] = str(threads)
    import gigatoken
    import tiktoken

    vocabulary, texts = load_vocabulary(GPT2), [document.decode() for document in documents]
    # GPT-2 has no scores or priorities. Zipf's law and the order of its ids stand in, since only speed matters.
    vocabulary = replace(vocabulary, method="priority", scores=tuple(-np.log(np.arange(len(vocabulary)) + 2)))
    ranks = {token: index for index, token in enumerate(vocabulary.tokens) if token}

    def tiktokens():
        encoding = tiktoken.Encoding("gpt2", pat_str=GPT2_PATTERN, mergeable_ranks=ranks, special_tokens={})
        return lambda: encoding.encode_ordinary_batch(texts, num_threads=threads)

    def gigatokens():
        tokenizer = gigatoken.Tokenizer(str(published_tokenizer(GPT2)))
        return lambda: tokenizer.encode_batch(documents)

    def ours(method):
        Encoder(vocabulary, method).encode(["loads the compiled code"])
        encoder = Encoder(vocabulary, method, threads=threads)
        return lambda: encoder.encode(documents)

    methods = {method: lambda method=method: ours(method) for method in vocabulary.methods}
    return {"tiktoken": tiktokens, "gigatoken": gigatokens, **methods}


def compare(path: Path, threads: int) -> None:
    documents = [b"".join(document) for document in read_documents(path, Reading(), Counter())]
    megabytes, entrants = sum(map(len, documents)) / 1e6, contenders(documents, threads)
    seconds, tokens = {name: [] for name in entrants}, {}
    for _ in range(REPEATS):  # in turns, so that a slow minute hits all alike
        for name, prepare in entrants.items():
            encode, start = prepare(), time.perf_counter()
            encoded = encode()
            seconds[name].append(time.perf_counter() - start)
            tokens[name] = sum(len(ids) for ids in encoded)
            del encoded
    speed = {name: megabytes / np.median(times) for name, times in seconds.items()}
    print("| encoder | tokens | MB/s | × tiktoken | × gigatoken |\n|---|---|---|---|---|")
    for name, own in speed.items():
        ratios = f"{own / speed['tiktoken']:.1f} | {own / speed['gigatoken']:.2f}"
        print(f"| {name} | {tokens[name]:,} | {own:.0f} | {ratios} |")


def scale(path: Path, threads: int) -> None:
    print("\n| copies | `bytelab segment --count`, seconds | peak MB |\n|---|---|---|")
    for copies in (1, 10):
        options = ["--vocab", str(published_tokenizer(GPT2)), "--count", "--threads", str(threads)]
        seconds, megabytes = measured([*BYTELAB, "segment", *[str(path)] * copies, *options])
        print(f"| {copies} | {seconds:.1f} | {megabytes:.0f} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", type=Path)
    parser.add_argument("--threads", type=int, default=2)
    arguments = parser.parse_args()
    compare(arguments.text, arguments.threads)
    scale(arguments.text, arguments.threads)
