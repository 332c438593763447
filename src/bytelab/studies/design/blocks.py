"""Divides a design into blocks, and gives an arm's settings in each. Arms are compared within a block."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

from bytelab.config.messages import parsed
from bytelab.errors import UserError, unknown
from bytelab.studies.design.settings import ArmKeys, Changes, Design, Equal
from bytelab.studies.planning import point_name

# A later setting of a key drops earlier ones that would win over it, or not fit it.
_DROPS = {
    "scale": ["shape"],
    "init": ["scale", "shape"],
    "bytes_per_parameter": ["steps"],
    "learning_rate": ["sweep", "rate_of"],
    "sweep": ["rate_of"],
    "optimizer": ["optimizer_options"],
}
MAX_RUNS = 100_000  # planning those takes minutes


@dataclass(frozen=True)
class Block:
    """One corpus, recipe, rung, point of the grid, and thing that is held equal."""

    corpus: str
    arms: list[str]
    seeds: list[int]
    point: dict[str, Any] = field(default_factory=dict)
    level: int = 0  # the number of its rung; the design's own size is 0
    recipe: str | None = None
    is_at_own_rates: bool = False
    equal: Equal | None = None  # if the design leaves that open

    def name(self, first: str | None, corpus: str | None = None) -> str:
        """Such as pooling@muon@level-1."""
        words = [first, corpus, self.recipe, point_name(level=self.level or None), "own-rate" * self.is_at_own_rates]
        words += [point_name(**{key: value}) for key, value in self.point.items()]
        return point_name(*words, equal=self.equal if self.equal == "bytes" else None)


def require_arms(names: Iterable[str], valid: Iterable[str], where: str) -> None:
    if strays := sorted(set(names) - set(valid)):
        raise unknown("arm", strays[0], valid, where)


def _overlaid(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    dropped = {each for key, value in changes.items() if value is not None for each in _DROPS.get(key, [])}
    merged = {key: value for key, value in base.items() if key not in dropped} | changes
    return {key: value for key, value in merged.items() if value is not None}


def _with_value(settings: dict[str, Any], key: str, value: Any) -> dict[str, Any] | None:
    """None if the dotted key leads through something that is not there. A file's name may hold dots too."""
    if "." not in key:
        return settings | {key: value}
    for name, inner in settings.items():
        if key.startswith(f"{name}.") and isinstance(inner, dict | None) and "published" not in (inner or ()):
            changed = _with_value(inner or {}, key.removeprefix(f"{name}."), value)
            return changed and settings | {name: changed}
    return None


def rung_of(design: Design, block: Block) -> Changes | None:
    return design.ladder[block.level - 1] if block.level else None


def _layered(design: Design, block: Block, name: str) -> dict[str, Any]:
    merged: dict[str, Any] = {"equal": block.equal} if block.equal else {}
    layers = [design, design.other_recipes.get(block.recipe or ""), rung_of(design, block), design.arms.get(name)]
    for layer in filter(None, layers):
        merged = _overlaid(merged, layer.model_dump(include=set(ArmKeys.model_fields), exclude_none=layer is design))
    if isinstance(merged.get("family"), str):
        merged["family"] = {merged["family"]: None}
    return merged


def arm_in(design: Design, block: Block, name: str, where: str) -> ArmKeys:
    """The design's keys, changed in turn by the block's recipe, its rung, the arm and the point of the grid.

    A key of the grid that an arm has no place for, as `tokenizer.size` in a byte model, leaves it as it is.
    """
    merged = _layered(design, block, name)
    for key, value in block.point.items():
        merged = (_with_value(merged, key, value) or merged) if "." in key else _overlaid(merged, {key: value})
    return parsed(ArmKeys, merged, f"{where}.arms.{name}")


def _check_grid(design: Design, first: Block, where: str) -> None:
    if (runs := math.prod(map(len, [*design.grid.values(), design.arms, design.seeds]))) > MAX_RUNS:
        raise UserError(f"{where}.grid: with the arms and seeds it makes {runs:,} runs. Keep it to {MAX_RUNS:,}.")
    for key, (value, *_) in design.grid.items():
        if (head := key.partition(".")[0]) not in ArmKeys.model_fields:
            raise unknown("key", head, ArmKeys.model_fields, f"{where}.grid")
        if not any(_with_value(_layered(design, first, name), key, value) for name in design.arms):
            raise UserError(f"{where}.grid: no arm has `{key.rpartition('.')[0]}`, so {key} would change nothing.")


def blocks_of(design: Design, where: str) -> list[Block]:
    """The first one holds every arm, and verdicts rest on it."""
    main_arms = list(design.arms) if design.main_arms is None else design.main_arms
    for key, names in (("baseline", [design.baseline_arm]), ("main_arms", main_arms), ("own_rates", design.own_rates)):
        require_arms(names, design.arms, f"{where}.{key}")
    first = Block(design.corpus, list(design.arms), design.seeds)
    _check_grid(design, first, where)

    def of(names: list[str], **changes: Any) -> Block:
        return replace(first, arms=list(dict.fromkeys([design.baseline_arm, *names])), **changes)

    rungs = []
    for level, rung in enumerate(design.ladder, 1):
        require_arms(rung.arms or [], [design.baseline_arm, *main_arms], f"{where}.ladder.arms")
        rungs.append(of(main_arms if rung.arms is None else rung.arms, level=level, seeds=rung.seeds or design.seeds))
    blocks = [first, *rungs, *(of(main_arms, corpus=name) for name in design.other_corpora if name != design.corpus)]
    for name, recipe in design.other_recipes.items():
        require_arms(recipe.arms or [], [design.baseline_arm, *main_arms], f"{where}.other_recipes.{name}.arms")
        for block in [of(main_arms), *rungs][: recipe.rungs]:
            picked = [arm for arm in block.arms if recipe.arms is None or arm in recipe.arms]
            blocks.append(of(picked, level=block.level, recipe=name, seeds=recipe.seeds or block.seeds))
    if design.own_rates:
        blocks.append(of(design.own_rates, is_at_own_rates=True))
    points = (dict(zip(design.grid, values, strict=True)) for values in product(*design.grid.values()))
    equals: list[Equal | None] = [None] if design.equal or "equal" in design.grid else ["flops", "bytes"]
    return [replace(block, point=point, equal=equal) for point in points for block in blocks for equal in equals]
