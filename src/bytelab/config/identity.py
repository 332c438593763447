"""How a spec hashes to its id, and how it is written down and read back."""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, fields
from functools import cache, cached_property
from operator import attrgetter
from typing import Any, ClassVar, Generic, TypeVar, cast

from bytelab.config.records import Record

R = TypeVar("R", bound=Record, covariant=True)
_TYPES: dict[str, type["Value"]] = {}


def unhashed(default: Any) -> Any:
    """A field that says where or how, not what: it enters neither the id nor the record."""
    return field(default=default, compare=False, metadata={"hashed": False})


@dataclass(frozen=True)
class Value:
    """A frozen part of a spec. Its class name and field names are part of the stored format."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        _TYPES[cls.__name__] = cls


@dataclass(frozen=True)
class Spec(Value, Generic[R]):
    """Describes one folder of the store, whose record is an `R`."""

    kind: ClassVar[str]
    built_by: ClassVar[str]  # a function of the spec and a `Workplace`, imported only when there is work for it
    shard_built_by: ClassVar[str] = ""  # the same for a `ShardSpec` of it, if its work can be divided
    revision: ClassVar[int] = 1  # raised when the code gives other numbers for the same spec

    @cached_property
    def id(self) -> str:
        raised = {name: revision for name, revision in self.implied_revisions().items() if revision > 1}
        content = [self.revision, _encode_fields(self, defaults=False, hints=False)]
        return digest([*content, raised] if raised else content)

    def implied_revisions(self) -> dict[str, int]:
        """Of the built-in parts that its numbers depend on, though no field names them."""
        return {}

    @cached_property
    def needs(self) -> tuple["Spec", ...]:
        """The specs that must be built first."""
        return tuple({spec.id: spec for spec in _nested(self)}.values())


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


@cache
def _fields(cls: Any) -> list[tuple[str, Any, bool]]:
    return [(f.name, f.default, f.metadata.get("hashed", True)) for f in fields(cls)]


def _nested(value: Any) -> Iterator[Spec]:
    parts = (
        value if isinstance(value, tuple) else [getattr(value, name) for name, *_ in _fields(cast(Any, type(value)))]
    )
    for part in parts:
        if isinstance(part, Spec):
            yield part
        elif isinstance(part, Value | tuple):
            yield from _nested(part)


def _encode_fields(value: Value, defaults: bool, hints: bool) -> dict[str, Any]:
    encoded = {"type": type(value).__name__}
    for name, default, hashed in _fields(cast(Any, type(value))):
        content = getattr(value, name)
        if (hashed or hints) and (defaults or content != default):
            encoded[name] = _encode(content, defaults, hints)
    return encoded


def _encode(value: Any, defaults: bool, hints: bool) -> Any:
    if isinstance(value, Spec):
        return {"id": value.id}
    if isinstance(value, Value):
        return _encode_fields(value, defaults, hints)
    if isinstance(value, tuple):
        return [_encode(item, defaults, hints) for item in value]
    if isinstance(value, float) and value.is_integer() and not defaults:
        return int(value)  # 4 and 4.0 are one value
    return value


def describe(spec: Spec) -> dict[str, Any]:
    """The spec as its record shows it: every hashed field, and other specs by id."""
    return _encode_fields(spec, defaults=True, hints=False)


def closure(specs: Iterable[Spec], needs: Callable[[Spec], Iterable[Spec]] = attrgetter("needs")) -> list[Spec]:
    """The specs and all that they need, each once and after its needs."""
    found: dict[str, Spec] = {}

    def visit(spec: Spec) -> None:
        if spec.id not in found:
            for need in needs(spec):
                visit(need)
            found[spec.id] = spec

    for spec in specs:
        visit(spec)
    return list(found.values())


def dump(specs: Iterable[Spec]) -> dict[str, Any]:
    every = closure(specs, _nested)
    return {spec.id: _encode_fields(spec, defaults=True, hints=True) for spec in every}


def decode(value: Any, spec_with: Callable[[str], Spec]) -> Any:
    """From its description. `spec_with` gives the specs that it names by id."""
    if isinstance(value, list):
        return tuple(decode(item, spec_with) for item in value)
    if not isinstance(value, dict):
        return value
    if "type" not in value:
        return spec_with(value["id"])
    return _TYPES[value["type"]](**{key: decode(item, spec_with) for key, item in value.items() if key != "type"})


def restore(dumped: dict[str, Any]) -> dict[str, Spec]:
    specs: dict[str, Spec] = {}
    for spec_id, value in dumped.items():
        specs[spec_id] = decode(value, specs.__getitem__)
    return specs
