"""What a config may say under `studies.compare`."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from bytelab.config.schema import (
    DISTINCT,
    Context,
    Count,
    Evaluate,
    Keys,
    Name,
    Positive,
    Precision,
    Recipe,
    Scale,
    Seeds,
    Sentence,
    Shape,
    SmallModel,
    Sweep,
)

Options = dict[str, Any] | None
BytesPerPatch = Annotated[float, Field(ge=1)]


class Patches(Keys):
    """Where a latent model's patches end: after white space, or so that they hold this many bytes."""

    whitespace: bool = False
    stride: BytesPerPatch | None = None
    entropy: BytesPerPatch | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, value: Any) -> Any:
        return {value: True} if value == "whitespace" else value

    @model_validator(mode="after")
    def _has_one_rule(self) -> Self:
        if sum(map(bool, (self.whitespace, self.stride, self.entropy))) != 1:
            raise ValueError("give one of whitespace, {stride: N} and {entropy: N}")
        return self


class Arm(Recipe):
    """Everything that a run has. What an arm leaves out is as the study sets it."""

    tokenizer: str | dict[str, Any] | None = None  # checked once the grid has added its keys
    family: str | Annotated[dict[str, Options], Field(min_length=1, max_length=1)] | None = None
    patches: Patches | None = None
    interventions: dict[str, Options] | None = None
    scale: Scale | None = None
    shape: Shape | None = None
    steps: Count | None = None
    context_bytes: Context | None = None
    batch_rows: Count | None = None
    learning_rate: Positive | None = None
    sweep: Sweep | None = None
    precision: Precision | None = None


class Settings(Arm):
    corpus: str
    arms: Annotated[dict[Name, Arm | None], Field(min_length=1)]
    baseline: str | None = None  # the first arm
    seeds: Seeds = [0, 1, 2]
    equal: Literal["flops", "bytes", "steps"] = "flops"
    grid: dict[str, Annotated[list[bool | int | float | str], *DISTINCT, Field(min_length=1)]] = {}
    expect: dict[Name, Literal["better", "worse", "same"]] = {}
    evaluate: Evaluate = Evaluate()
    entropy_model: SmallModel = SmallModel(scale=1, steps=1000, context_bytes=32, batch_rows=32, learning_rate=0.012)
    sentence: Sentence | None = None

    @property
    def baseline_arm(self) -> str:
        return self.baseline or next(iter(self.arms))
