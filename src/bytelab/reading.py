"""Turns a user's file into text: decompression, decoding and line ends. Every reader starts here."""

import bz2
import codecs
import gzip
import io
import lzma
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any

import zstandard

from bytelab.errors import UserError

BLOCK_BYTES = 1 << 20
MAX_ROW_CHARACTERS = 32 << 20
COMPRESSED_SUFFIXES = {".gz", ".bz2", ".xz", ".zst", ".zstd"}

# UTF-32's little-endian mark starts with UTF-16's, so it comes first.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}
_ENCODING_FIX = "Save it as UTF-8, or name its encoding: `encoding: {0}` in a corpus, or --encoding {0}."


def _open_zstd(path: Path) -> io.BufferedReader:
    return io.BufferedReader(_ZstdFrames(path))


class _ZstdFrames(io.RawIOBase):
    """zstandard's own stream reader takes a truncated file for a complete one."""

    def __init__(self, path: Path) -> None:
        self._chunks = self._decompress(path)
        self._ready = memoryview(b"")

    @staticmethod
    def _decompress(path: Path) -> Iterator[bytes]:
        frame = zstandard.ZstdDecompressor().decompressobj()
        with path.open("rb") as stream:
            # Small reads, because zstd can expand 30,000-fold.
            while data := (frame.unused_data if frame.eof else b"") or stream.read(4096):
                if frame.eof:
                    frame = zstandard.ZstdDecompressor().decompressobj()
                if chunk := frame.decompress(data):
                    yield chunk
        if not frame.eof:
            raise EOFError("the file ends inside a frame")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not self._ready:
            self._ready = memoryview(next(self._chunks, b""))
        size = min(len(buffer), len(self._ready))
        buffer[:size] = self._ready[:size]
        self._ready = self._ready[size:]
        return size


def open_bytes(path: Path) -> IO[bytes]:
    """Open a file, decompressing it if its first bytes say so."""
    try:
        with path.open("rb") as stream:
            head = stream.read(10)
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    openers: list[tuple[bool, Callable[[Path], Any]]] = [
        (head.startswith(b"\x1f\x8b"), gzip.open),
        (head.startswith(b"BZh") and head[4:] == b"1AY&SY", bz2.open),
        (head.startswith(b"\xfd7zXZ\x00"), lzma.open),
        (head.startswith(b"\x28\xb5\x2f\xfd"), _open_zstd),
    ]
    if head.startswith(b"PK\x03\x04"):
        raise UserError(f"{path} is a zip archive or an office file. Unpack it, or export it as text or CSV.")
    return next((opener(path) for matches, opener in openers if matches), None) or path.open("rb")


def byte_blocks(path: Path) -> Iterator[bytes]:
    with open_bytes(path) as stream:
        try:
            while block := stream.read(BLOCK_BYTES):
                yield block
        except (EOFError, OSError, lzma.LZMAError, zlib.error, zstandard.ZstdError) as error:
            raise UserError(f"{path} is damaged or cut short ({error}). Get a whole copy.") from None


def _choose_encoding(path: Path, head: bytes, stated: str | None) -> str:
    for mark, encoding in _MARKS.items():
        if head.startswith(mark):
            return encoding
    if stated:
        try:
            "".encode(stated)
            return codecs.lookup(stated).name
        except LookupError:
            raise UserError(f"Unknown encoding {stated!r}. Try utf-8, utf-16-le or cp1252.") from None
    # UTF-16 without a mark is often valid UTF-8, and would be misread silently.
    even, odd = head[:4096:2].count(0), head[1:4096:2].count(0)
    if len(head) >= 16 and abs(even - odd) > min(len(head), 4096) / 4:
        guess = "utf-16-le" if odd > even else "utf-16-be"
        raise UserError(f"{path}, line 1: this looks like UTF-16. {_ENCODING_FIX.format(guess)}")
    return "utf-8"


def text_blocks(path: Path, encoding: str | None = None, changes: Counter[str] | None = None) -> Iterator[str]:
    """The file's text in bounded blocks, without a byte order mark and with CRLF read as LF."""
    changes = Counter() if changes is None else changes
    decoder, line, held = None, 1, ""
    blocks = byte_blocks(path)
    while True:
        block = next(blocks, b"")
        if decoder is None:
            encoding = _choose_encoding(path, block, encoding)
            decoder = codecs.getincrementaldecoder(encoding)()
            if encoding != "utf-8":
                changes[f"files decoded from {encoding}"] += 1
        try:
            text = held + decoder.decode(block, final=not block)
        except UnicodeError as error:
            if isinstance(error, UnicodeDecodeError):
                line += error.object[: error.start].count(b"\n")
            raise UserError(f"{path}, line {line}: not valid {encoding}. {_ENCODING_FIX.format('cp1252')}") from None
        held = "\r" if block and text.endswith("\r") else ""
        text = text.removesuffix(held)
        if "\r" in text and (crlf := text.count("\r\n")):
            changes["CRLF read as LF"] += crlf
            text = text.replace("\r\n", "\n")
        line += text.count("\n")
        if text:
            yield text
        if not block:
            return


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
