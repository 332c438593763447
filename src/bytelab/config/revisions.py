"""The built-in builders and inference methods, their revisions, and which goes with which."""

# Name and revision. Raise a revision when that part's output changes.
BUILDERS = {
    "bpe": 1,
    "wordpiece": 1,
    "unigram": 1,
    "sage": 1,
    "superbpe": 1,
    "characters": 1,
    "greedtok": 1,
    "entropy": 1,
    "optimal": 1,
}
METHODS = {
    "longest-prefix": 1,
    "longest-suffix": 1,
    "longest-token": 1,
    "least-tokens": 1,
    "merges": 1,
    "dropout": 1,
    "likelihood": 1,
    "priority": 1,
}
# The methods that need more than a list of tokens, and the builders that give it.
_SUPPORTED_BY = {
    "merges": {"bpe", "superbpe", "entropy"},
    "dropout": {"bpe", "superbpe", "entropy"},
    "likelihood": {"unigram"},
    "priority": {"greedtok"},
}
_OWN_METHODS = {"wordpiece": "longest-prefix", "sage": "longest-prefix", "characters": "longest-prefix"}


def supports(builder: str, method: str) -> bool:
    return builder in _SUPPORTED_BY.get(method, {builder})


def own_method(builder: str) -> str:
    special = (method for method, builders in _SUPPORTED_BY.items() if builder in builders)
    return _OWN_METHODS.get(builder) or next(special, "least-tokens")


def own_revisions(builder: str) -> dict[str, int]:
    """Of the builder's own method. A published vocabulary's is unknown until it is fetched, and is one of three."""
    names = ("merges", "likelihood", "longest-prefix") if builder == "published" else (own_method(builder),)
    return {name: METHODS[name] for name in names}
