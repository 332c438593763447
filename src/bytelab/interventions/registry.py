"""From a name or a file to an intervention, and what planning needs to know about it."""

import json
from dataclasses import asdict, dataclass, fields
from importlib import import_module
from pathlib import Path
from typing import Any

from bytelab.config.identity import digest
from bytelab.config.parts import plugin_file
from bytelab.config.plugins import is_plugin, load_module
from bytelab.config.specs import InterventionSpec, Part
from bytelab.errors import UserError, unknown
from bytelab.files import read_json, write_json
from bytelab.interventions.hooks import Intervention

BUILT_IN = (
    "ngram_embeddings",
    "pooling",
    "end_flags",
    "start_flags",
    "subword_positions",
    "loss_per_subword",
    "predict_subword",
)
COMMON_OPTIONS = ("until", "boundaries")


def class_of(part: Part) -> type[Intervention]:
    module = load_module(part.source) if part.source else import_module(f"bytelab.interventions.{part.name}")
    found = [
        value
        for value in vars(module).values()
        if isinstance(value, type) and issubclass(value, Intervention) and value.__module__ == module.__name__
    ]
    if len(found) != 1:
        raise UserError(
            f"{module.__file__} defines {len(found)} subclasses of bytelab.Intervention. Define exactly one."
        )
    if set(vars(found[0]).get("__annotations__", ())) - set(found[0].__dataclass_fields__):
        raise UserError(f"{module.__file__}: put @dataclass(frozen=True) above {found[0].__name__}.")
    return found[0]


def create(part: Part) -> Intervention:
    options = {key: tuple(value) if isinstance(value, list) else value for key, value in part.options.items()}
    return class_of(part)(**options)


def leaks(intervention: Intervention, spec: InterventionSpec) -> bool:
    return intervention.reads_ahead and not (spec.boundaries and spec.boundaries.causal)


@dataclass(frozen=True)
class Traits:
    options_json: str  # those that differ from their defaults
    revision: int
    uses_boundaries: bool
    uses_subword_ids: bool
    default_until: float
    bytes_per_position: int
    is_idle: bool


def _inspect(part: Part, options: dict[str, Any], where: str) -> Traits:
    from pydantic import TypeAdapter, ValidationError

    from bytelab.config.loading import explain

    cls = class_of(part)
    defaults = {field.name: field.default for field in fields(cls)}
    if taken := set(defaults) & set(COMMON_OPTIONS):
        raise UserError(f"{where}: every intervention has the option {taken.pop()!r} already. Rename that field.")
    for key in options:
        if key not in defaults:
            raise unknown("option", key, [*defaults, *COMMON_OPTIONS], f"{where}.{key}")
    try:
        made = TypeAdapter(cls).validate_python(options)
    except ValidationError as error:
        raise UserError(explain(error, where)) from None
    changed = {name: getattr(made, name) for name, default in defaults.items() if getattr(made, name) != default}
    try:
        options_json = json.dumps(changed, sort_keys=True, allow_nan=False)
    except (TypeError, ValueError):
        raise UserError(f"{where}: options must be finite numbers, text, booleans or lists of those.") from None
    return Traits(
        options_json,
        cls.revision,
        cls.uses_boundaries,
        cls.uses_subword_ids,
        cls.default_until,
        made.bytes_per_position,
        made.is_idle,
    )


def resolve(name: str, options: dict[str, Any], where: str, cache: Path | None) -> tuple[Part, Traits]:
    """Validate the options. A user's file may import torch, so what it says is cached by its content."""
    if not is_plugin(name):
        if name not in BUILT_IN:
            raise unknown("intervention", name, BUILT_IN, where)
        traits = _inspect(Part(name), options, where)
        return Part(name, traits.options_json, traits.revision), traits
    source = plugin_file(name, where)
    saved = cache and cache / f"{digest([source.sha256, options, list(Traits.__annotations__)])}.json"
    if saved and saved.exists() and saved.read_bytes().endswith(b"\n"):
        traits = Traits(**read_json(saved))
    else:
        traits = _inspect(Part("plugin", source=source), options, where)
        if saved:
            write_json(saved, asdict(traits))
    return Part("plugin", traits.options_json, source=source), traits
