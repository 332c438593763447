"""The store: one folder per spec, found by id and shared by every config."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, cast, overload

from filelock import FileLock, Timeout

from bytelab.config.identity import R, Spec, describe, digest
from bytelab.config.plugins import unchanged_path
from bytelab.config.records import Record
from bytelab.config.specs import DownloadSpec, LocalFile
from bytelab.errors import UserError
from bytelab.files import checksum_of, read_json, read_note, require_format, write_json

FORMAT = 1
RECORD = "record.json"
SEAL = "sizes.json"
CHECKSUMS = "checksums.json"
ALWAYS_CHECKED_BYTES = 1 << 20
_INTACT: set[str] = set()


def plural(kind: str) -> str:
    return "corpora" if kind == "corpus" else re.sub("y$", "ie", kind) + "s"


class Key(NamedTuple):
    """Enough to find a folder without its spec."""

    kind: str
    id: str


@dataclass(frozen=True)
class Store:
    root: Path

    def folder(self, spec: Spec | Key) -> Path:
        return self.root / plural(spec.kind) / spec.id

    def scratch(self, spec: Spec | Key) -> Path:
        """Checkpoints and progress. It outlives a failed job, and goes once the record is there."""
        return self.root / "unfinished" / spec.id

    def damage(self, spec: Spec | Key) -> str | None:
        """What is wrong with a folder that has a record: a file lost, of the wrong size, or changed."""
        folder = self.folder(spec)
        if not (sizes := read_note(folder / SEAL)):
            return f"{folder / SEAL} is missing or damaged" if (folder / RECORD).exists() else None
        checksums = read_note(folder / CHECKSUMS)
        if not checksums and not read_note(folder / RECORD):  # the first release kept no checksums
            return f"{folder / RECORD} is missing or damaged"
        if (CHECKSUMS in sizes) != bool(checksums) or (checksums and not set(sizes) <= {*checksums, CHECKSUMS}):
            return f"{folder / SEAL} or {folder / CHECKSUMS} is damaged"
        for name, size in sizes.items():
            try:
                if (status := os.stat(folder / name)).st_size != size:
                    return f"{folder / name} has {status.st_size:,} bytes instead of {size}"
                if name in checksums and not self._matches(folder / name, status, checksums[name]):
                    return f"{folder / name} has changed since it was written"
            except FileNotFoundError:
                return f"{folder / name} is missing"
        return None

    def _matches(self, path: Path, status: os.stat_result, checksum: str, is_known: bool = False) -> bool:
        """A process reads a small file once. A large one is read again only after something has touched it."""
        state = digest([path.parent.name, path.name, status.st_size, status.st_mtime_ns, status.st_ctime_ns, checksum])
        if state in _INTACT:
            return True
        note = self.root / "cache" / "intact" / state if status.st_size > ALWAYS_CHECKED_BYTES else None
        if not (note and note.exists()):
            if not is_known and checksum_of(path) != checksum:
                return False
            if note:
                with suppress(OSError):  # the store may be someone else's
                    note.parent.mkdir(parents=True, exist_ok=True)
                    note.touch()
        _INTACT.add(state)
        return True

    def has(self, spec: Spec | Key) -> bool:
        return (self.folder(spec) / RECORD).exists() and self.damage(spec) is None

    @overload
    def record(self, spec: Spec[R]) -> R | None: ...
    @overload
    def record(self, spec: Key) -> Record | None: ...
    def record(self, spec: Spec | Key) -> Any:
        if not self.has(spec):
            return None
        record = read_json(self.folder(spec) / RECORD)
        require_format(record["format"], FORMAT, self.folder(spec))
        return record

    def require(self, spec: Spec[R]) -> R:
        if (record := self.record(spec)) is None:
            problem = self.damage(spec) or f"{self.folder(spec)} is not built"
            raise UserError(f"{problem}. Run the workflow again to build it.")
        return record

    def files(self, source: LocalFile | DownloadSpec) -> list[Path]:
        """A git source or a data set can have several."""
        if isinstance(source, LocalFile):
            return [unchanged_path(source)]
        record = self.require(source)
        return [self.folder(source) / name for name in record.get("files") or [record["file"]]]

    def file(self, source: LocalFile | DownloadSpec) -> Path:
        first, *others = self.files(source)
        if others and isinstance(source, DownloadSpec):
            raise UserError(
                f"{', '.join(source.globs)} matches {1 + len(others)} files of {source.location}, "
                "and a data file is one. Name just one in `git.files`."
            )
        return first

    def lock(self, spec: Spec | Key) -> FileLock:
        """Held by the one writer. The system frees it when its holder dies."""
        (self.root / "locks").mkdir(parents=True, exist_ok=True)
        return FileLock(self.root / "locks" / spec.id)

    def is_held(self, spec: Spec | Key) -> bool:
        try:
            with self.lock(spec).acquire(timeout=0):
                return False
        except Timeout:
            return True

    def building(self, spec: Spec) -> AbstractContextManager[tuple[Path, Record]]:
        """An empty folder and a record to fill; both appear in the store at once, or not at all."""
        return self._staged(spec, {"format": FORMAT, "id": spec.id, "kind": spec.kind, "spec": describe(spec)})

    def adopt(self, record: Record) -> bool:
        """Enter a record that was made elsewhere, without its files, unless the store has that entry or is at it."""
        key = Key(record["kind"], record["id"])
        if not re.fullmatch("[0-9a-f]{16}", key.id):
            raise UserError(f"{key.id!r} is not an id, so this record is damaged. Get a whole copy.")
        with suppress(Timeout), self.lock(key).acquire(timeout=0):
            if not self.has(key):
                with self._staged(key, record):
                    return True
        return False

    def is_spent(self, shard: Spec) -> bool:
        return bool(read_note(self.folder(shard) / RECORD).get("spent"))

    def spend(self, shard: Spec) -> None:
        """Drop the files of a shard that has been gathered. Its record stays, since Snakemake knows it as an input."""
        with self.lock(shard):
            if self.has(shard):
                with self.building(shard) as (_, record):
                    cast(dict[str, Any], record)["spent"] = True

    @contextmanager
    def _staged(self, spec: Spec | Key, record: Record) -> Iterator[tuple[Path, Record]]:
        staging = self.scratch(spec) / "staging"
        shutil.rmtree(staging, ignore_errors=True)
        staging.mkdir(parents=True)
        try:
            yield staging, record
            write_json(staging / RECORD, record)
            for path in staging.iterdir():
                with path.open("rb") as written:
                    os.fsync(written.fileno())
            checksums = {path.name: checksum_of(path) for path in sorted(staging.iterdir())}
            write_json(staging / CHECKSUMS, checksums)
            write_json(staging / SEAL, {path.name: path.stat().st_size for path in sorted(staging.iterdir())})
        except BaseException:
            shutil.rmtree(staging, ignore_errors=True)
            raise
        folder = self.folder(spec)
        folder.parent.mkdir(exist_ok=True)
        with suppress(FileNotFoundError):  # an entry that is built again stays whole for its readers until now
            folder.rename(self.scratch(spec) / f"replaced-{os.getpid()}")
        staging.rename(folder)
        for name, checksum in checksums.items():
            self._matches(folder / name, os.stat(folder / name), checksum, is_known=True)
        shutil.rmtree(self.scratch(spec), ignore_errors=True)


@dataclass(frozen=True)
class Workplace:
    """Where and how an entry is built. None of it enters an id."""

    store: Store
    device: str = "cpu"
    checkpoint_seconds: float = 300
    curves: Path | None = None  # for TensorBoard's files
    name: str = ""  # what messages call the entry
    folder: Path = Path()  # for its files
    shards: int = 1  # that other jobs may have built parts of it in
