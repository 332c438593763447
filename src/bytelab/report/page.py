"""One HTML file that needs no network: claims first, then each study's figures and tables."""

import base64
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd


@dataclass(frozen=True)
class Section:
    name: str
    title: str
    summary: dict[str, Any]
    figures: list[tuple[Path, str]]  # with captions
    tables: list[tuple[str, pd.DataFrame, str]]


def cell(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return "–"
    if not isinstance(value, int | float):
        return str(value)
    whole = float(value).is_integer() or abs(value) >= 1e4
    return (f"{value:,.0f}" if whole and abs(value) < 1e9 else f"{value:.4g}").replace("-", "−")


def _data_uri(path: Path) -> str:
    return "data:image/svg+xml;base64," + base64.b64encode(path.read_bytes()).decode()


def render(name: str, margin: float, sections: list[Section], corpora: list[dict[str, Any]]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.filters |= {"cell": cell, "data_uri": _data_uri}
    return environment.get_template("page.html").render(name=name, margin=margin, sections=sections, corpora=corpora)
