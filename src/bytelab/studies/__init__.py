"""One folder per study: `plan` turns config into specs, `analysis` records into tables, `figures` those into plots."""

from importlib import import_module
from types import ModuleType


def stage(study: str, name: str) -> ModuleType:
    """Imported on demand, since planning must not pay for pandas or matplotlib."""
    return import_module(f"bytelab.studies.{study}.{name}")
