"""YAML as people mean it: `1e-3` is a number, `no` is Norwegian, and a repeated key is a mistake."""

import re
from pathlib import Path
from typing import Any

import yaml

from bytelab.errors import UserError
from bytelab.reading import small_text

MAX_CHARACTERS = 1 << 20
MAX_DEPTH = 32
MAX_VALUES = 200_000
_TAG = "tag:yaml.org,2002:"


class _Loader(yaml.SafeLoader):
    yaml_implicit_resolvers: dict[Any, Any] = {}  # noqa: RUF012
    depth = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise yaml.MarkedYAMLError(problem=f"nested over {MAX_DEPTH} deep", problem_mark=self.get_mark())
        node = super().compose_node(parent, index)
        self.depth -= 1
        if isinstance(node, yaml.MappingNode):
            _refuse_repeats(node)
        return node


def _refuse_repeats(node: yaml.MappingNode) -> None:
    seen = set()
    for key, _ in node.value:
        if isinstance(key, yaml.ScalarNode):
            if key.value in seen:
                problem = f"the key {key.value!r} is given twice; remove one"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            seen.add(key.value)
            if key.tag != _TAG + "merge":
                key.tag = _TAG + "str"  # an arm may be called 1 or null


for _name, _pattern in {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?(0|[1-9][0-9_]{0,30})",
    "float": r"[-+]?(\d[\d_]*\.\d*|\.\d+|\d{1,30}(?=[eE]))([eE][-+]?\d{1,3})?",
    "merge": r"<<",
}.items():
    _Loader.add_implicit_resolver(_TAG + _name, re.compile(f"(?:{_pattern})$"), None)


def _refuse_alias_blowup(root: yaml.Node) -> None:
    pending = [(root, 0)]
    for _ in range(MAX_VALUES):
        if not pending:
            return
        node, depth = pending.pop()
        if depth > MAX_DEPTH:
            break
        if isinstance(node, yaml.CollectionNode):
            for item in node.value:
                pending += [(child, depth + 1) for child in (item if isinstance(item, tuple) else [item])]
    raise yaml.MarkedYAMLError(
        problem=f"it expands to over {MAX_VALUES:,} values or {MAX_DEPTH} levels", problem_mark=root.start_mark
    )


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        loader = _Loader(small_text(path, MAX_CHARACTERS))
        root = loader.get_single_node()
        if root is None:
            raise UserError(f"{path} is empty. A config starts like `extends: quick`.")
        _refuse_alias_blowup(root)
        content = loader.construct_document(root)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise UserError(f"{path}{line}: {error.problem}.") from None
    except (yaml.YAMLError, ValueError) as error:
        raise UserError(f"{path} is not valid YAML: {error}") from None
    if not isinstance(content, dict):
        raise UserError(f"{path} must hold keys and values, like `extends: quick`.")
    return content
