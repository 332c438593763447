"""Fetches sources. Only a complete, checked download reaches the store."""

import logging
import shutil
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TypeVar, cast

import requests
import tenacity
import urllib3

from bytelab.config.records import DownloadRecord, ShardRecord
from bytelab.config.specs import DownloadSpec, ShardSpec
from bytelab.corpus.dataset import fetch_dataset, fetch_shard
from bytelab.corpus.git import fetch_files
from bytelab.errors import UserError
from bytelab.files import sha256_of
from bytelab.store import Workplace

ATTEMPTS = 4
FIRST_PAUSE_SECONDS = 1.0
_PASSING = (ConnectionError, TimeoutError, requests.RequestException, urllib3.exceptions.HTTPError)
Result = TypeVar("Result")
log = logging.getLogger(__name__)


def _fetch_url(spec: DownloadSpec, folder: Path) -> Path:
    path = folder / f"download{spec.suffix}"
    with requests.get(spec.location, headers={"Accept-Encoding": "identity"}, stream=True, timeout=60) as response:
        if 400 <= response.status_code < 500 and response.status_code not in (408, 429):
            raise UserError(f"{spec.location} answered {response.status_code} {response.reason}. Check the URL.")
        response.raise_for_status()
        with path.open("wb") as file:
            shutil.copyfileobj(response.raw, file)  # undecoded, since the hash is that of the file as it is served
    return path


def _fetch_wheel(spec: DownloadSpec, folder: Path) -> Path:
    """The wheel is an archive to us. These flags keep pip from running any of it."""
    command = ["download", "--quiet", "--no-deps", "--only-binary=:all:", "--dest", str(folder), spec.name]
    result = subprocess.run([sys.executable, "-m", "pip", *command], capture_output=True, text=True)
    if result.returncode:
        raise ConnectionError(result.stderr.strip().rpartition("\n")[2])
    return next(folder.glob("*.whl"))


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
    "tokenizer": _fetch_tokenizer,
}


def _fetch_file(spec: DownloadSpec, folder: Path) -> DownloadRecord:
    path = _FETCHERS[spec.source](spec, folder)
    found = sha256_of(path)
    if spec.sha256 and found != spec.sha256:
        raise UserError(
            f"{spec.location or spec.name} has sha256 {found}, not {spec.sha256}. "
            "If you trust the new file, put its hash in the config."
        )
    return {"file": path.name, "sha256": found, "bytes": path.stat().st_size}


def _patiently(spec: DownloadSpec, fetch: Callable[[], Result]) -> Result:
    what = spec.location or spec.name
    patiently = tenacity.Retrying(
        retry=tenacity.retry_if_exception_type(_PASSING),
        stop=tenacity.stop_after_attempt(ATTEMPTS),
        wait=tenacity.wait_exponential(FIRST_PAUSE_SECONDS),
        before_sleep=tenacity.before_sleep_log(log, logging.WARNING),
        reraise=True,
    )
    try:
        return patiently(fetch)
    except _PASSING as error:
        raise UserError(
            f"Could not download {what} in {ATTEMPTS} attempts: {error}. Check the network and run again."
        ) from None


def download(spec: DownloadSpec, place: Workplace) -> DownloadRecord:
    if spec.source == "dataset":
        return _patiently(spec, partial(fetch_dataset, spec, place))
    return _patiently(spec, partial(fetch_files if spec.source == "git" else _fetch_file, spec, place.folder))


def download_shard(shard: ShardSpec, place: Workplace) -> ShardRecord:
    return _patiently(cast(DownloadSpec, shard.whole), partial(fetch_shard, shard, place))
