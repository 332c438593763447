"""Parity: the bytes that a language needs for what another says."""

from pathlib import Path

from bytelab.config.records import ParityRecord
from bytelab.config.specs import ParitySpec
from bytelab.errors import UserError
from bytelab.reading import text_lines
from bytelab.store import Workplace


def _line_bytes(path: Path) -> list[int]:
    return [len(line.strip().encode()) for line in text_lines(path) if line.strip()]


def measure_parity(spec: ParitySpec, place: Workplace) -> ParityRecord:
    paths = place.store.file(spec.text), place.store.file(spec.reference)
    text, reference = map(_line_bytes, paths)
    if len(text) != len(reference) or not text:
        raise UserError(
            f"{paths[0]} has {len(text)} lines and {paths[1]} has {len(reference)}. "
            "Parallel texts need the same sentences, line by line."
        )
    return {"parity": sum(text) / sum(reference), "lines": len(text)}
