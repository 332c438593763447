"""The names of the built-in builders and inference methods, and how a name or a file becomes a part."""

import json
from pathlib import Path
from typing import Any

from bytelab.config.plugins import is_plugin
from bytelab.config.specs import LocalFile, Part
from bytelab.errors import UserError, unknown
from bytelab.files import sha256_of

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


def plugin_file(path: str, where: str = "") -> LocalFile:
    if not Path(path).is_file():
        raise UserError(f"{where}: there is no file {path}. Paths start at the current folder.".lstrip(": "))
    return LocalFile(sha256_of(Path(path)), ".py", path)


def _part(what: str, known: dict[str, int], name: str, where: str, options: dict[str, Any]) -> Part:
    if is_plugin(name):
        return Part("plugin", source=plugin_file(name, where))
    if name not in known:
        raise unknown(what, name, known, where)
    return Part(name, json.dumps(options, sort_keys=True), known[name])


def builder_part(name: str, where: str = "", **options: Any) -> Part:
    return _part("builder", BUILDERS, name, where, options)


def method_part(name: str, where: str = "") -> Part:
    return _part("method", METHODS, name, where, {})


def label(name: str) -> str:
    """What tables call a builder or method."""
    return Path(name).stem if is_plugin(name) else name
