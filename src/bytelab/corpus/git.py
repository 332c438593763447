"""Fetches the files that some globs match from a git repository at a commit, and nothing else of it."""

import os
import re
import subprocess
import tempfile
from pathlib import Path, PurePosixPath
from typing import IO

from bytelab.config.records import DownloadRecord
from bytelab.config.specs import DownloadSpec
from bytelab.errors import UserError

_LFS_POINTER = b"version https://git-lfs.github.com/spec/"
# What git says when trying again cannot help.
_REFUSALS = "not our ref|unadvertised object|not found|not appear to be a git repository|could not read Username"
# Set inside a git hook, where they would point every command at the user's own repository.
_FOREIGN = ("GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE", "GIT_OBJECT_DIRECTORY")


def _git(repository: Path, *arguments: str, given: bytes = b"", into: IO[bytes] | int = subprocess.PIPE) -> bytes:
    environment = {name: value for name, value in os.environ.items() if name not in _FOREIGN}
    environment |= {"GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C"}
    try:
        result = subprocess.run(
            ["git", *arguments], cwd=repository, env=environment, input=given, stdout=into, stderr=subprocess.PIPE
        )
    except FileNotFoundError:
        raise UserError("A `git` source needs the program git. Install it, and run again.") from None
    if result.returncode:
        said = " ".join(result.stderr.decode(errors="replace").split())
        if re.search(_REFUSALS, said):
            raise UserError(f"git says: {said} Check `git.url` and `git.commit`.")
        raise ConnectionError(said)
    return result.stdout


def _matching_blobs(repository: Path, spec: DownloadSpec) -> dict[str, str]:
    """Each matching file's object id, by its path. Links and submodules hold no text."""
    blobs: dict[str, str] = {}
    for glob in spec.globs:
        if glob.startswith("/") or ".." in glob.split("/"):
            raise UserError(f"git.files: {glob} leaves the repository. Give paths from its top, like corpus/*.txt.")
        listing = os.fsdecode(_git(repository, "ls-files", "--stage", "-z", "--", f":(glob){glob}"))
        if not (found := re.findall(r"(?:^|\x00)100\d+ (\w+) 0\t([^\x00]+)", listing)):
            raise UserError(f"{spec.location} has no file that matches {glob} at that commit. Check `git.files`.")
        blobs |= {path: blob for blob, path in found}
    return dict(sorted(blobs.items()))


def fetch_files(spec: DownloadSpec, folder: Path) -> DownloadRecord:
    """The files are read from git's objects, so no setting for line ends or filters can change their bytes."""
    location = str(Path(spec.location).resolve()) if Path(spec.location).is_dir() else spec.location
    fetch = ("fetch", "--quiet", "--no-tags", "--filter=blob:none", "origin")
    files = {}
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        repository = Path(scratch)
        _git(repository, "init", "--quiet")
        _git(repository, "remote", "add", "origin", location)
        _git(repository, *fetch, "--depth=1", spec.revision_pin)
        _git(repository, "read-tree", spec.revision_pin)
        blobs = _matching_blobs(repository, spec)
        wanted = "".join(f"{blob}\n" for blob in set(blobs.values())).encode()
        _git(repository, "-c", "fetch.negotiationAlgorithm=noop", *fetch, "--stdin", given=wanted)
        for number, (path, blob) in enumerate(blobs.items()):
            name = f"{number}-{PurePosixPath(path).name[-60:]}"  # an entry of the store has no folders
            with (folder / name).open("w+b") as file:
                _git(repository, "cat-file", "blob", blob, into=file)
                file.seek(0)
                if file.read(len(_LFS_POINTER)) == _LFS_POINTER:
                    raise UserError(
                        f"{path} of {spec.location} is kept in Git LFS. Download it, and name it as a file."
                    )
            files[name] = path
    return {"files": files, "bytes": sum((folder / name).stat().st_size for name in files)}
