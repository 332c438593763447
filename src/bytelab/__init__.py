"""Controlled experiments on what tokenization does to a language model.

`__all__` is the public Python interface, and docs/python.md lists the members that are promised. Modules are internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"
__all__ = [
    "SNAKEFILE", "Batch", "Encoder", "Family", "Intervention", "Output", "Prediction", "Sizes", "Stack", "Study",
    "UserError", "Vocabulary", "Weight", "build_vocabulary", "load_model", "load_vocabulary", "save_vocabulary",
]  # fmt: skip

if TYPE_CHECKING:
    from bytelab.config.loading import SNAKEFILE
    from bytelab.errors import UserError
    from bytelab.families.family import Family
    from bytelab.interventions.hooks import Batch, Intervention, Prediction, Sizes, Weight
    from bytelab.measures.loading import load_model
    from bytelab.model.layers import Output, Stack
    from bytelab.segment.encoder import Encoder
    from bytelab.segment.export import save_vocabulary
    from bytelab.segment.formats import load_vocabulary
    from bytelab.segment.vocabulary import Vocabulary
    from bytelab.studies.custom import Study
    from bytelab.vocab.building import build_vocabulary

# Loaded on first use, so that building the workflow's DAG pays for neither numba nor torch.
_HOMES = {
    **dict.fromkeys(["Batch", "Intervention", "Prediction", "Sizes", "Weight"], "interventions.hooks"),
    "Family": "families.family",
    "Output": "model.layers",
    "Stack": "model.layers",
    "Study": "studies.custom",
    "Encoder": "segment.encoder",
    "SNAKEFILE": "config.loading",
    "UserError": "errors",
    "Vocabulary": "segment.vocabulary",
    "build_vocabulary": "vocab.building",
    "load_model": "measures.loading",
    "load_vocabulary": "segment.formats",
    "save_vocabulary": "segment.export",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'bytelab' has no attribute {name!r}")
    return getattr(import_module(f"bytelab.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
