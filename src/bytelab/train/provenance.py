"""Where a result came from."""

import platform
import subprocess
from functools import cache
from importlib import metadata
from pathlib import Path

from bytelab import __version__
from bytelab.config.records import Provenance

_LIBRARIES = ("torch", "numpy", "numba", "sentencepiece", "tokenizers")


def _git(*arguments: str) -> str | None:
    try:
        result = subprocess.run(["git", *arguments], cwd=Path(__file__).parent, capture_output=True, text=True)
    except OSError:
        return None
    return None if result.returncode else result.stdout.strip()


def _commit() -> str | None:
    # An installed copy may lie inside somebody else's repository.
    if _git("ls-files", "--error-unmatch", Path(__file__).name) is None or not (commit := _git("rev-parse", "HEAD")):
        return None
    return commit + ("+changes" if _git("status", "--porcelain", "--", "..") else "")


@cache
def provenance(device: str) -> Provenance:
    versions = {"bytelab": __version__, "python": platform.python_version()}
    for library in _LIBRARIES:
        for found in metadata.distributions(name=library):  # a GPU node may have torch alone
            versions.setdefault(library, found.version)
    return {"commit": _commit(), "versions": versions, "device": device}
