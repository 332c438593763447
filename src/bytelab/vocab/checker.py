"""Checks a certificate in exact integers. It shares no code with the solver, and runs on its own:

    python checker.py certificate.json

Every byte of every word has a price, at most one token's. A split of a word then costs at least the word's
price, less the excess of each piece over one token. So a corpus costs at least all its prices, less the
excesses of the vocabulary's tokens, which are at most those of the K substrings with the most.
"""

import json
import sys
from collections import Counter
from itertools import accumulate
from typing import Any


def _natural(value: Any) -> int:
    if type(value) is not int or value < 0:
        raise ValueError(f"{value!r} is not a whole number of zero or more")
    return value


def proven_bound(certificate: dict[str, Any]) -> int:
    """The fewest tokens that these words can take under any vocabulary of that size."""
    if certificate["format"] != 1:
        raise ValueError(f"format {certificate['format']} is unknown")
    scale, longest = _natural(certificate["scale"]), certificate["max_token_bytes"]
    total, excess = 0, Counter[str]()
    for word, count, prices in certificate["words"]:  # a character of `word` stands for one byte
        unit = _natural(count) * scale
        if len(prices) != len(word) or any(type(price) is not int or price > unit for price in prices):
            raise ValueError(f"the prices of {word!r} are not one integer per byte, each at most one token")
        sums = [0, *accumulate(prices)]
        total += sums[-1]
        for start in range(len(word)):
            for end in range(start + 2, min(len(word), start + (longest or len(word))) + 1):
                if (over := sums[end] - sums[start] - unit) > 0:
                    excess[word[start:end]] += over
    total -= sum(sorted(excess.values(), reverse=True)[: _natural(certificate["size"] - 256)])
    return -(-total // scale)


def check(certificate: dict[str, Any]) -> int:
    """The certificate's bound, or ValueError if its prices prove less."""
    proven = proven_bound(certificate)
    if _natural(certificate["lower_bound"]) > proven:
        raise ValueError(f"it claims {certificate['lower_bound']} tokens, but its prices prove only {proven}")
    return certificate["lower_bound"]


if __name__ == "__main__":
    with open(sys.argv[1], encoding="utf-8") as file:
        print(check(json.load(file)))
