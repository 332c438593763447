"""How commands print."""

import json
import math
import sys
from dataclasses import asdict, is_dataclass
from typing import Annotated, Any

import typer

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Encoding = Annotated[str | None, typer.Option(help="Of input that is not UTF-8, such as cp1252.")]


def _plain(value: Any) -> Any:
    if is_dataclass(value) and not isinstance(value, type):
        return _plain(asdict(value))
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def print_json(value: Any) -> None:
    """What is unknown is null."""
    print(json.dumps(_plain(value), indent=2))


def note(message: object) -> None:
    print(message, file=sys.stderr, flush=True)


def interval(value: Any, digits: int = 4) -> str:
    """An `Estimate`, for people."""
    if math.isnan(value.estimate):
        return "not determined"
    ends = " to ".join("?" if math.isnan(end) else f"{end:.{digits}g}" for end in (value.low, value.high))
    return f"{value.estimate:.{digits}g}" + ("" if ends == "? to ?" or value.low == value.high else f"  ({ends})")


def size(count: float) -> str:
    from rich.filesize import decimal

    return decimal(round(count))


def duration(seconds: float) -> str:
    for unit, length in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:,.0f} {unit}"
    return f"{seconds:.0f} s"
