"""Controlled experiments on what tokenization does to a language model.

The names in `__all__` are the public Python interface; every other module is internal.
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Loaded on first use, so that building the workflow's DAG pays for neither numba nor torch.
_HOMES = {
    "Batch": "interventions.hooks",
    "Intervention": "interventions.hooks",
    "Prediction": "interventions.hooks",
    "Sizes": "interventions.hooks",
    "Weight": "interventions.hooks",
    "Encoder": "segment.encoder",
    "SNAKEFILE": "config.loading",
    "UserError": "errors",
    "Vocabulary": "segment.vocabulary",
    "build_vocabulary": "vocab.building",
    "load_vocabulary": "segment.formats",
    "save_vocabulary": "segment.formats",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'bytelab' has no attribute {name!r}")
    return getattr(import_module(f"bytelab.{_HOMES[name]}"), name)
