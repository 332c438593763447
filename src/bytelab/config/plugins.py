"""Loads a user's Python file."""

import sys
import traceback
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from bytelab.config.specs import LocalFile
from bytelab.errors import UserError
from bytelab.files import sha256_of

_PREFIX = "bytelab_plugin_"


def is_plugin(name: str) -> bool:
    return name.lower().endswith(".py")


def unchanged_path(file: LocalFile) -> Path:
    """The file's path, if it still holds what the id says."""
    path = Path(file.path)
    if not path.is_file() or sha256_of(path) != file.sha256:
        raise UserError(f"{path} changed or moved after the work was planned. Run the same command again.")
    return path


def describe_error(error: BaseException, path: str) -> str:
    """An error in a user's file, with the line of theirs that led to it."""
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if Path(frame.filename) == Path(path)]
    return f"{path}{f', line {lines[-1]}' if lines else ''}: {type(error).__name__}: {error}"


def forget_plugins() -> None:
    """The next use loads them afresh, as a new process would."""
    for name in [name for name in sys.modules if name.startswith(_PREFIX)]:
        del sys.modules[name]


@cache
def code_of(file: LocalFile) -> bytes:
    """Read once, since the file may be edited while a run trains."""
    return unchanged_path(file).read_bytes()


def load_module(file: LocalFile) -> ModuleType:
    name = _PREFIX + file.sha256[:16]
    if name not in sys.modules:
        path, code = file.path, code_of(file)
        module = sys.modules[name] = ModuleType(name)  # dataclasses look their module up while it loads
        module.__file__ = path
        try:
            # Not importlib: its bytecode cache misses an edit made within the same second.
            exec(compile(code, path, "exec"), module.__dict__)
        except (Exception, SystemExit) as error:
            del sys.modules[name]
            raise UserError(describe_error(error, path)) from None
    return sys.modules[name]


def load_function(file: LocalFile, name: str, signature: str) -> Any:
    function = getattr(load_module(file), name, None)
    if not callable(function):
        raise UserError(f"{file.path} must define `{name}{signature}`.")
    return function
