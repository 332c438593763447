"""Checksums of the tables, figures and page, so that one that is lost or damaged is made again."""

from collections.abc import Iterable
from pathlib import Path

from bytelab.files import checksum_of, read_note, write_json
from bytelab.pipeline.layout import Layout


def _files(layout: Layout, step: str, study: str) -> Iterable[Path]:
    if step == "analyse":
        return [
            layout.records(study),
            layout.summary(study),
            layout.root / study / "setup.tex",
            *layout.tables(study).glob("[!.]*"),
        ]
    if step == "draw":
        return [layout.captions(study), *layout.figures(study).glob("[!.]*")]
    return [layout.root / name for name in ("report.html", "claims.csv", "runs.csv", "claims.tex", "runs.tex")]


def _path(layout: Layout, step: str, study: str) -> Path:
    return layout.work / "seals" / study / f"{step}.json"


def seal(layout: Layout, step: str, study: str = "") -> None:
    checksums = {str(path.relative_to(layout.root)): checksum_of(path) for path in _files(layout, step, study)}
    write_json(_path(layout, step, study), checksums)


def is_intact(layout: Layout, step: str, study: str = "") -> bool:
    checksums = read_note(_path(layout, step, study))
    try:
        return bool(checksums) and all(checksum_of(layout.root / name) == own for name, own in checksums.items())
    except OSError:
        return False
