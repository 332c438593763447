"""Checks a certificate in exact integers. It shares no code with the solver, and runs on its own:

    python checker.py certificate.json

Every byte of every word has a price, at most one token's. A split of a word then costs at least the word's
price, less each piece's excess over one token. So the corpus costs at least all its prices, less the excesses
of the vocabulary's tokens, which are at most those of the K substrings with the most.

Cuts let excess be paid once where it would be paid twice. An overlap takes its price off two pieces that no
split has both of, and owes it if either token is chosen. A triangle pays its price towards the debts of three
pairs; that costs the price once, and once more for each of its tokens that is chosen.
"""

import json
import sys
from collections import Counter
from itertools import accumulate, combinations
from typing import Any


def _whole(value: Any, least: float = 0) -> int:
    if type(value) is not int or value < least:
        raise ValueError(f"{value!r} is not a whole number of {least} or more")
    return value


def proven_bound(certificate: dict[str, Any]) -> int:
    """The fewest tokens that these words can take under any vocabulary of that size."""
    if certificate["format"] != 1:
        raise ValueError(f"format {certificate['format']} is unknown")
    words, scale = certificate["words"], _whole(certificate["scale"], 1)  # a character of a word is one byte
    longest = None if certificate["max_token_bytes"] is None else _whole(certificate["max_token_bytes"], 1)
    total, excess, relief, debts = 0, Counter[str](), Counter[tuple[int, int, int]](), Counter[frozenset[str]]()
    for number, start, end, other_start, other_end, price in certificate["overlaps"]:
        pair = frozenset(words[_whole(number)][0][a:b] for a, b in ((start, end), (other_start, other_end)))
        if not (0 <= start <= other_start < min(end, other_end) and len(pair) == 2 and min(map(len, pair)) > 1):
            raise ValueError(f"the pieces of an overlap in word {number} are not two tokens that overlap")
        relief[number, start, end] += _whole(price)
        relief[number, other_start, other_end] += price
        debts[pair] += price
    for a, b, c, price in certificate["triangles"]:
        total -= _whole(price)
        for token in (a, b, c):
            excess[token] += price
        for pair in map(frozenset, combinations((a, b, c), 2)):
            if len(pair) < 2:
                raise ValueError(f"the triangle on {a!r} repeats a token")
            debts[pair] -= price
    for number, (word, count, prices) in enumerate(words):
        unit = _whole(count) * scale
        if type(word) is not str or len(prices) != len(word) or any(type(p) is not int or p > unit for p in prices):
            raise ValueError(f"the prices of {word!r} are not one integer per byte, each at most one token")
        sums = [0, *accumulate(prices)]
        total += sums[-1]
        for start in range(len(word)):
            for end in range(start + 2, min(len(word), start + (longest or len(word))) + 1):
                if (over := sums[end] - sums[start] - unit) > 0:
                    excess[word[start:end]] += max(0, over - relief.get((number, start, end), 0))
    total -= sum(debt for debt in debts.values() if debt > 0)
    total -= sum(sorted(excess.values(), reverse=True)[: _whole(certificate["size"], 256) - 256])
    return -(-total // scale)


def check(certificate: dict[str, Any]) -> int:
    """The certificate's bound, or ValueError if its prices prove less."""
    proven = proven_bound(certificate)
    if _whole(certificate["lower_bound"]) > proven:
        raise ValueError(f"it claims {certificate['lower_bound']} tokens, but its prices prove only {proven}")
    return certificate["lower_bound"]


if __name__ == "__main__":
    with open(sys.argv[1], encoding="utf-8") as file:
        print(check(json.load(file)))
