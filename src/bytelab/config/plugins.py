"""Loads a user's Python file."""

import sys
import traceback
from pathlib import Path
from types import ModuleType
from typing import Any

from bytelab.config.specs import LocalFile
from bytelab.errors import UserError
from bytelab.files import sha256_of


def is_plugin(name: str) -> bool:
    return name.lower().endswith(".py")


def unchanged_path(file: LocalFile) -> Path:
    """The file's path, if it still holds what the id says."""
    path = Path(file.path)
    if not path.is_file() or sha256_of(path) != file.sha256:
        raise UserError(f"{path} changed or moved after the work was planned. Run the same command again.")
    return path


def load_module(file: LocalFile) -> ModuleType:
    name = f"bytelab_plugin_{file.sha256[:16]}"
    if name not in sys.modules:
        path = unchanged_path(file)
        module = sys.modules[name] = ModuleType(name)  # dataclasses look their module up while it loads
        module.__file__ = str(path)
        try:
            # Not importlib: its bytecode cache misses an edit made within the same second.
            exec(compile(path.read_bytes(), str(path), "exec"), module.__dict__)
        except Exception as error:
            del sys.modules[name]
            lines = [f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == str(path)]
            line = f", line {lines[-1]}" if lines else ""
            raise UserError(f"{path}{line} does not load: {type(error).__name__}: {error}") from None
    return sys.modules[name]


def load_function(file: LocalFile, name: str, signature: str) -> Any:
    function = getattr(load_module(file), name, None)
    if not callable(function):
        raise UserError(f"{file.path} must define `{name}{signature}`.")
    return function
