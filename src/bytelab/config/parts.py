"""How the name or the file of a builder or an inference method becomes a part."""

import json
from pathlib import Path
from typing import Any

from bytelab.config.plugins import is_plugin
from bytelab.config.revisions import BUILDERS, METHODS
from bytelab.config.specs import LocalFile, Part
from bytelab.errors import UserError, unknown
from bytelab.files import sha256_of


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
