"""What a config may say under `studies.simulation`."""

from typing import Annotated, Any, Literal

from pydantic import Field

from bytelab.config.schema import (
    Boundaries,
    Context,
    Count,
    Evaluate,
    Keys,
    Name,
    Names,
    Positive,
    Precision,
    RateRule,
    Recipe,
    Seeds,
    Sentence,
    Size,
    Sweep,
)


class Rates(Keys):
    byte: Positive
    subword: Positive


class OtherRecipe(Recipe):
    """A recipe under which the byte model and the main arms are trained again."""

    learning_rate: Positive
    rate_rule: RateRule | None = None
    levels: Count | None = None  # how many, from the first


class Level(Size):
    """A further size for the main arms. What it leaves out is as at the first level."""

    context_bytes: Context | None = None
    batch_rows: Count | None = None
    seeds: Annotated[Seeds, Field(min_length=3)] | None = None
    arms: Names | None = None
    biases_until: Annotated[float, Field(gt=0, lt=1)] | None = None
    precision: Precision | None = None


class Settings(Size):
    corpus: str
    seeds: Annotated[Seeds, Field(min_length=3)]
    context_bytes: Context
    batch_rows: Count
    subwords: Boundaries
    learning_rates: Rates
    sweep: Sweep | None = None
    arms: dict[Name, dict[str, dict[str, Any] | None]]
    factorial: Names = []
    main_arms: Names = []
    levels: list[Level] = []
    languages: Names = []
    recipe: Recipe = Recipe()
    other_recipes: dict[Name, OtherRecipe] = {}
    rate_rule: RateRule | None = None
    biases_in_curves: bool = True
    equal_flops_anchor: bool = False
    expect: dict[Name, Literal["better", "worse", "same"]] = {}
    sentence: Sentence | None = None
    evaluate: Evaluate = Evaluate()
