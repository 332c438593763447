"""Files that are either whole or absent."""

import hashlib
import json
import os
import secrets
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from bytelab.errors import UserError


@contextmanager
def atomic(path: Path, durable: bool = True) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.{secrets.token_hex(4)}.part")
    try:
        yield scratch
        if durable:
            with scratch.open("rb") as written:
                os.fsync(written.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="")


def write_if_changed(path: Path, text: str) -> None:
    """Leave the modification time alone when nothing changed, since Snakemake goes by it."""
    if not path.exists() or path.read_bytes() != text.encode():
        with atomic(path, durable=False) as scratch:
            scratch.write_bytes(text.encode())


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, allow_nan=False) + "\n")


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def sha256_of(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def checksum_of(path: Path) -> str:
    """CRC-32: it finds accidents, and is fast enough for terabytes."""
    value = 0
    with path.open("rb") as stream:
        while block := stream.read(1 << 22):
            value = zlib.crc32(block, value)
    return f"{value:08x}"


def read_note(path: Path) -> dict[str, Any]:
    """A JSON object that we can do without. It is empty if the file is missing or damaged."""
    try:
        return dict(read_json(path))
    except (OSError, ValueError, TypeError):
        return {}


def require_format(found: object, supported: int, source: object) -> None:
    if found != supported:
        raise UserError(
            f"{source} has format version {found}, and this bytelab reads version {supported}. Upgrade bytelab."
        )
