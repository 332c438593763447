"""pydantic's findings as messages that name the key and the fix."""

from collections.abc import Iterator, Sequence
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError

from bytelab.errors import UserError, unknown

M = TypeVar("M", bound=BaseModel)


def _models(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _models(argument)


def _valid_keys(model: type[BaseModel], location: Sequence[Any]) -> list[str]:
    for key in location:
        if key in model.model_fields:
            model = next(_models(model.model_fields[key].annotation), model)
    return list(model.model_fields)


def explain(error: ValidationError, prefix: str = "", model: type[BaseModel] | None = None) -> str:
    """One finding to a line, each with its path."""
    lines = []
    for problem in error.errors():
        location = [part for part in problem["loc"] if part != "[key]"]
        where = ".".join(map(str, [prefix, *location] if prefix else location))
        if problem["type"] == "extra_forbidden" and model:
            lines.append(str(unknown("key", location[-1], _valid_keys(model, location[:-1]), where)))
        elif problem["type"] == "missing":
            lines.append(f"{where}: this key is required.")
        elif problem["type"] == "value_error":
            lines.append(f"{where}: {problem['ctx']['error']}.".removeprefix(": "))
        else:
            lines.append(f"{where}: {problem['msg']}, not {str(problem['input'])[:80]!r}.")
    return "\n".join(lines)


def parsed(model: type[M], content: Any, where: str = "") -> M:
    try:
        return model.model_validate(content)
    except ValidationError as error:
        raise UserError(explain(error, where, model)) from None
