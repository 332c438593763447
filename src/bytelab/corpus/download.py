"""Fetches sources. Only a complete, checked download reaches the store."""

import json
import logging
import subprocess
import sys
import time
import urllib.error
import urllib.request
from collections.abc import Callable
from http.client import HTTPException
from pathlib import Path

from bytelab.config.specs import DownloadSpec
from bytelab.corpus.git import fetch_files
from bytelab.errors import UserError
from bytelab.files import sha256_of
from bytelab.store import Record

ATTEMPTS = 4
FIRST_PAUSE_SECONDS = 1.0
log = logging.getLogger(__name__)


def _fetch_url(spec: DownloadSpec, folder: Path) -> Path:
    path = folder / f"download{spec.suffix}"
    try:
        with urllib.request.urlopen(spec.location, timeout=60) as response, path.open("wb") as file:
            while block := response.read(1 << 20):
                file.write(block)
            expected = response.headers.get("Content-Length")
    except urllib.error.HTTPError as error:
        if error.code < 500 and error.code not in (408, 429):
            raise UserError(f"{spec.location} answered {error.code} {error.reason}. Check the URL.") from None
        raise
    if expected and path.stat().st_size != int(expected):
        raise ConnectionError(f"got {path.stat().st_size:,} of {int(expected):,} bytes")
    return path


def _fetch_wheel(spec: DownloadSpec, folder: Path) -> Path:
    """The wheel is an archive to us. These flags keep pip from running any of it."""
    command = ["download", "--quiet", "--no-deps", "--only-binary=:all:", "--dest", str(folder), spec.name]
    result = subprocess.run([sys.executable, "-m", "pip", *command], capture_output=True, text=True)
    if result.returncode:
        raise ConnectionError(result.stderr.strip().rpartition("\n")[2])
    return next(folder.glob("*.whl"))


def _fetch_dataset(spec: DownloadSpec, folder: Path) -> Path:
    import datasets
    import zstandard

    try:
        rows = datasets.load_dataset(
            spec.location, spec.subset, split=spec.split, revision=spec.revision_pin or None, streaming=True
        )
    except (FileNotFoundError, ValueError) as error:
        raise UserError(f"Cannot open the data set {spec.location}: {error} Check `dataset`.") from None
    path, size = folder / "rows.jsonl.zst", 0
    with zstandard.open(path, "wt", encoding="utf-8") as file:
        for row in rows:
            if spec.column not in row:
                raise UserError(f"{spec.location} has no column {spec.column!r}. Set `column` to one of {list(row)}.")
            text = row[spec.column]
            size += len(text.encode()) if isinstance(text, str) else 0
            if spec.max_bytes and size > spec.max_bytes:
                break
            file.write(json.dumps({spec.column: text}, ensure_ascii=False) + "\n")
    return path


def published_tokenizer(name: str) -> Path:
    """The tokenizer file of a model on the Hugging Face hub; `name@revision` pins it."""
    from huggingface_hub import hf_hub_download

    repository, _, revision = name.partition("@")
    problems = []
    for file in ("tokenizer.json", "tokenizer.model", "spiece.model", "sentencepiece.bpe.model"):
        try:
            return Path(hf_hub_download(repository, file, revision=revision or None))
        except Exception as error:  # the hub's errors have no common base
            problems.append(type(error).__name__)
            if "EntryNotFound" not in problems[-1] or "Local" in problems[-1]:
                break
    raise UserError(
        f"{name} is not a file, and Hugging Face gave no tokenizer of that name ({problems[0]}). "
        "Give a tokenizer.json, a SentencePiece model, or a name like openai-community/gpt2."
    )


def _fetch_tokenizer(spec: DownloadSpec, folder: Path) -> Path:
    source = published_tokenizer(spec.name)
    (folder / source.name).write_bytes(source.read_bytes())
    return folder / source.name


_FETCHERS: dict[str, Callable[[DownloadSpec, Path], Path]] = {
    "url": _fetch_url,
    "wheel": _fetch_wheel,
    "dataset": _fetch_dataset,
    "tokenizer": _fetch_tokenizer,
}


def _fetch_file(spec: DownloadSpec, folder: Path) -> Record:
    path = _FETCHERS[spec.source](spec, folder)
    found = sha256_of(path)
    if spec.sha256 and found != spec.sha256:
        raise UserError(
            f"{spec.location or spec.name} has sha256 {found}, not {spec.sha256}. "
            "If you trust the new file, put its hash in the config."
        )
    return {"file": path.name, "sha256": found, "bytes": path.stat().st_size}


def download(spec: DownloadSpec, folder: Path) -> Record:
    what, fetch = spec.location or spec.name, fetch_files if spec.source == "git" else _fetch_file
    for attempt in range(1, ATTEMPTS + 1):
        try:
            return fetch(spec, folder)
        except (ConnectionError, TimeoutError, urllib.error.URLError, HTTPException) as error:
            problem = error
        if attempt < ATTEMPTS:
            log.warning("download of %s failed (%s); trying again", what, problem)
            time.sleep(FIRST_PAUSE_SECONDS * 2 ** (attempt - 1))
    raise UserError(f"Could not download {what} in {ATTEMPTS} attempts: {problem}. Check the network and run again.")
