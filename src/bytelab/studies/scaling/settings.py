"""What a config may say under `studies.scaling`."""

from typing import Annotated, Literal

from pydantic import Field

from bytelab.config.schema import (
    DISTINCT,
    Context,
    Count,
    Evaluate,
    Keys,
    Name,
    Names,
    Numbers,
    Positive,
    Pretokenizer,
    RateRule,
    Resource,
    Scale,
    Seed,
    Seeds,
    SmallModel,
    VocabularySize,
)


class SubwordVariant(Keys):
    builder: str
    size: VocabularySize
    pretokenizer: Pretokenizer | None = None
    masked: Annotated[float, Field(ge=0, lt=1)] = 0
    expected_rate: Annotated[float, Field(ge=0.5)]


class Languages(Keys):
    corpora: Names
    doubled: bool = True
    doubled_bytes: Count | None = None  # of the training text to double, if not all
    budget: Positive
    rates: Annotated[Numbers, Field(min_length=1)]
    parallel: dict[str, Resource] = {}


class Settings(Keys):
    corpus: str
    budgets: Annotated[Numbers, Field(min_length=1)]
    rates: Annotated[list[Annotated[float, Field(ge=1)]], *DISTINCT]
    patches: Literal["entropy", "stride"] = "entropy"
    subwords: dict[Name, SubwordVariant] = {}
    subword_budgets: Numbers = []
    scales: Annotated[list[Scale], *DISTINCT, Field(min_length=3)]
    sizes_per_curve: Annotated[int, Field(ge=3)]
    bytes_per_parameter: Positive
    extensions: Annotated[int, Field(ge=0, le=10)]
    local: Literal["paper", "half"]
    window_bytes: Count
    context_bytes: Context
    batch_rows: Count
    learning_rate: Positive
    rate_width: Count | None = None
    rate_steps: Count | None = None
    rate_rule: RateRule = RateRule(width=-0.5)
    entropy_model: SmallModel
    languages: Languages | None = None
    seed: Seed = 0
    seeds: Seeds | None = None  # instead of the one
    seeds_up_to: Positive | None = None  # larger budgets take the first seed alone
    plain_bytes: bool = False
    bootstrap: Annotated[int, Field(ge=20)] = 400
    evaluate: Evaluate = Evaluate()
