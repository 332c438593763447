"""The error for mistakes that a user can fix."""

from collections.abc import Iterable
from difflib import get_close_matches


class UserError(Exception):
    """Its message names the cause and the fix. Commands print it and exit 2."""


def unknown(what: str, name: object, valid: Iterable[str], where: str = "", listed: bool = True) -> UserError:
    """An error for a misspelt name, with the nearest valid one."""
    names = sorted(valid)
    prefix = f"{where}: " if where else ""
    nearest = get_close_matches(str(name), names, n=1, cutoff=0)
    if not nearest:
        return UserError(f"{prefix}unknown {what} {name!r}; there is none to choose from.")
    listing = f" Valid: {', '.join(names)}." if listed else ""
    return UserError(f"{prefix}unknown {what} {name!r}. Did you mean {nearest[0]!r}?{listing}")
