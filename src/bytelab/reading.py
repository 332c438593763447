"""Turns a user's file into text: decompression, decoding and line ends. Every reader starts here."""

import codecs
import io
import json
from collections import Counter
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from xopen import xopen

from bytelab.errors import UserError

BLOCK_BYTES = 1 << 20
MAX_ROW_CHARACTERS = 32 << 20
COMPRESSED_SUFFIXES = {".gz", ".bz2", ".xz", ".zst", ".zstd"}

_SKIPPABLE_ZSTD_FRAME = b"\x2a\x4d\x18"  # after one byte; pzstd starts with one, and xopen does not know it
_ENCODING_FIX = "Save it as UTF-8, or name its encoding: `encoding: {0}` in a corpus, or --encoding {0}."


def byte_blocks(path: Path) -> Iterator[bytes]:
    """The file's bytes, decompressed if its content says so."""
    try:
        file = path.open("rb")
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    with file, open(file.fileno(), "rb", closefd=False) as nameless:  # xopen would go by a name first
        is_zstd = nameless.peek(4)[1:4] == _SKIPPABLE_ZSTD_FRAME
        try:
            with xopen(nameless, "rb", threads=0, format="zst" if is_zstd else None) as stream:
                yield from iter(lambda: stream.read(BLOCK_BYTES), b"")
        except Exception as error:  # each decompressor has errors of its own
            raise UserError(f"{path} is damaged or cut short ({error}). Get a whole copy.") from None


def _encoding_of(path: Path, head: bytes, stated: str | None) -> str:
    """That of its byte order mark, else the stated one, else UTF-8. What would be misread silently is refused."""
    if head.startswith(b"PK\x03\x04") or head[257:263] in (b"ustar\x00", b"ustar "):
        raise UserError(f"{path} is a tar or zip archive, or an office file. Unpack it, or export it as text or CSV.")
    if (marked := json.detect_encoding(head)) in ("utf-8-sig", "utf-16", "utf-32"):
        return marked
    if stated:
        try:
            "".encode(stated)
            return codecs.lookup(stated).name
        except LookupError:
            raise UserError(f"Unknown encoding {stated!r}. Try utf-8, utf-16-le or cp1252.") from None
    even, odd = head[:4096:2].count(0), head[1:4096:2].count(0)
    if len(head) >= 16 and abs(even - odd) > min(len(head), 4096) / 4:
        guess = "utf-16-le" if odd > even else "utf-16-be"
        raise UserError(f"{path}, line 1: this looks like UTF-16. {_ENCODING_FIX.format(guess)}")
    return "utf-8"


def text_blocks(path: Path, encoding: str | None = None, changes: Counter[str] | None = None) -> Iterator[str]:
    """The file's text in bounded blocks, without a byte order mark and with CRLF read as LF."""
    changes = Counter() if changes is None else changes
    blocks, line = byte_blocks(path), 1
    head = next(blocks, b"")
    if (encoding := _encoding_of(path, head, encoding)) != "utf-8":
        changes[f"files decoded from {encoding}"] += 1
    # It holds a last CR back, so that no block ends inside a CRLF.
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(), translate=False)
    for block in chain([head], blocks, [b""]):
        try:
            text = decoder.decode(block, final=not block)
        except UnicodeError as error:
            if encoding == "utf-8" and b"\0\0\0\0" in head:
                raise UserError(f"{path} is not text. Leave it out, with a glob like {path.parent}/*.txt.") from None
            if isinstance(error, UnicodeDecodeError):
                line += error.object[: error.start].count(b"\n")
            raise UserError(f"{path}, line {line}: not valid {encoding}. {_ENCODING_FIX.format('cp1252')}") from None
        if "\r" in text and (crlf := text.count("\r\n")):
            changes["CRLF read as LF"] += crlf
            text = text.replace("\r\n", "\n")
        line += text.count("\n")
        if text:
            yield text


def text_lines(path: Path, encoding: str | None = None, changes: Counter[str] | None = None) -> Iterator[str]:
    """Lines with their line feeds. U+2028 and the like are text, not line ends."""
    pending: list[str] = []
    number, end = 1, ""
    for block in text_blocks(path, encoding, changes):
        end = end or ("\n" if "\n" in block else "\r" if "\r" in block else "")  # as Excel for Mac saves CSV
        *lines, rest = block.split(end or "\n")
        if lines:
            lines[0] = "".join([*pending, lines[0]])
            pending = []
            number += len(lines)
            yield from (line + "\n" for line in lines)
        pending.append(rest)
        if sum(map(len, pending)) > MAX_ROW_CHARACTERS:
            raise UserError(
                f"{path}, line {number}: a row may hold {MAX_ROW_CHARACTERS:,} characters. "
                "Split it, or give it as a plain text file, which has no limit."
            )
    if last := "".join(pending):
        yield last


def small_text(path: Path, limit_characters: int, encoding: str | None = None) -> str:
    """A whole file that has no reason to be large."""
    blocks, size = [], 0
    for block in text_blocks(path, encoding):
        blocks.append(block)
        size += len(block)
        if size > limit_characters:
            raise UserError(f"{path} is over the limit of {limit_characters:,} characters. Is it the right file?")
    return "".join(blocks)


def inner_suffix(name: str) -> str:
    """'.csv' for 'Runs.CSV.gz'."""
    path = Path(name.lower())
    return (path.with_suffix("") if path.suffix in COMPRESSED_SUFFIXES else path).suffix


def saved_rows(folder: Path) -> list[Path]:
    """The files that hold the rows, if `datasets` saved the folder with `save_to_disk`."""
    is_saved = (folder / "state.json").is_file() or (folder / "dataset_dict.json").is_file()
    return sorted(folder.rglob("data-*.arrow")) if is_saved else []
