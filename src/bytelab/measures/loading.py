"""Loads a published model, or a run from its folder, whose spec leads to its tokenizer, patcher and plug-ins."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from bytelab.config.specs import LocalFile, RunSpec, SegmentationSpec
from bytelab.corpus.hub import model_folder
from bytelab.errors import UserError
from bytelab.files import sha256_of
from bytelab.measures.entries import finished_run, is_published
from bytelab.measures.model import Model
from bytelab.measures.published import PublishedModel, require_transformers
from bytelab.measures.scorer import Scorer


def _python_files(folder: Path, depth: int = 3) -> Iterator[Path]:
    yield from folder.glob("*.py")
    for inner in folder.glob("[!.]*/") if depth else ():
        if inner.name != "results":
            yield from _python_files(inner, depth - 1)


def _located(source: LocalFile, folders: Sequence[Path]) -> LocalFile:
    for path in (path for folder in folders for path in _python_files(folder)):
        if sha256_of(path) == source.sha256:
            return replace(source, path=str(path))
    raise UserError(
        f"This model needs a plug-in with the SHA-256 {source.sha256}, as it was in training. "
        "Put that Python file in the current folder."
    )


def _found(source: LocalFile, run_folder: Path) -> LocalFile:
    """A run keeps its plug-ins, but not the files that they read. Those must be where they were, and unchanged."""
    folders = [Path.cwd(), run_folder] if source.files else [run_folder, Path.cwd()]
    plugin, modules = _located(source, folders), tuple((name, _located(each, folders)) for name, each in source.modules)
    besides, files = [Path(), *(Path(each.path).parent for each in (plugin, *dict(modules).values()))], []
    for name, file in source.files:
        path = next((path for beside in besides if (path := beside / Path(name).expanduser()).is_file()), None)
        if not path or sha256_of(path) != file.sha256:
            raise UserError(
                f"This model was trained with the file {name}, which has changed or is not here. Put it back, or train "
                "the model again."
            )
        files.append((name, replace(file, path=str(path))))
    return replace(plugin, modules=modules, files=tuple(files))


def _with_own_plugins(run: RunSpec, folder: Path) -> RunSpec:
    """The same run, with the plug-ins that it was trained with, wherever they now are."""

    def located(part: Any) -> Any:
        return replace(part, source=_found(part.source, folder)) if part and part.source else part

    def cut(spec: SegmentationSpec | None) -> SegmentationSpec | None:
        return spec and replace(spec, method=located(spec.method))

    interventions = (
        replace(each, part=located(each.part), boundaries=cut(each.boundaries)) for each in run.interventions
    )
    model = replace(run.model, family=located(run.model.family))
    return replace(run, model=model, segmentation=cut(run.segmentation), interventions=tuple(interventions))


def load_model(
    path: str | Path, device: str = "cpu", *, context_bytes: int | None = None, sliding: bool | None = None
) -> Scorer:
    """A run by its folder, which runs the code of its plug-ins; or a Hugging Face model by its name or folder.

    The window and whether it slides are by default the model's own.
    """
    if is_published(path):
        require_transformers(str(path))  # before a download of gigabytes
        return PublishedModel(model_folder(str(path)), str(path), device, context_bytes, sliding is not False)
    store, run = finished_run(Path(path))
    if sliding is not None:
        run = replace(run, curve=replace(run.curve, slides=sliding))
    return Model(_with_own_plugins(run, store.folder(run)), store, device, context_bytes)
