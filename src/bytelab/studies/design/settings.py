"""What a config may say about arms, and about the design that they are compared in."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_serializer, model_validator

from bytelab.config.messages import parsed
from bytelab.config.parts import INTERVENTIONS
from bytelab.config.plugins import is_plugin
from bytelab.config.schema import (
    DISTINCT,
    Context,
    Count,
    Keys,
    Name,
    Names,
    Positive,
    Precision,
    RateRule,
    Recipe,
    Scale,
    Seeds,
    Shape,
    Share,
    SmallModel,
    Sweep,
    VocabularySize,
)
from bytelab.errors import unknown

Options = dict[str, Any] | None
BytesPerPatch = Annotated[float, Field(ge=1)]
Equal = Literal["flops", "bytes", "steps"]
Expectations = dict[Name, Literal["better", "worse", "same"]]

# Under `init` these have no fixed default, since the model that is trained on decides them.
_LEFT_TO_INIT = dict.fromkeys(["tokenizer", "scale", "context_bytes", "bytes_per_parameter"])


def with_init_defaults(keys: Any) -> Any:
    return _LEFT_TO_INIT | keys if isinstance(keys, dict) and keys.get("init") else keys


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


class ArmKeys(Recipe):
    """Everything that a run has. A new key goes here, and into `runs.run_of`."""

    tokenizer: str | dict[str, Any] | None = "bytes"  # checked once the grid has added its keys
    family: str | Annotated[dict[str, Options], Field(min_length=1, max_length=1)] | None = None
    patches: Patches | None = None
    interventions: dict[str, Options] | None = None
    boundaries: str | dict[str, Any] | None = None  # of interventions that name none; by default the tokenizer's
    biases_until: Annotated[float, Field(gt=0, lt=1)] | None = None  # replaces each `until` below 1
    biases_in_curves: bool = True
    scale: Scale | None = 1.5
    shape: Shape | None = None  # instead of the scale
    steps: Count | None = None
    bytes_per_parameter: Positive | None = 30  # without steps: what a plain byte model would read, which is the budget
    equal: Equal | None = None  # both flops and bytes
    context_bytes: Context | None = 64
    context_unit: Literal["bytes", "tokens"] = "bytes"  # what that number counts in a row of training
    batch_rows: Count | None = None  # 16, or more for a large budget
    precision: Precision | None = None
    learning_rate: Positive | None = None  # without it or a sweep, it is searched for
    sweep: Sweep | None = None
    rate_rule: RateRule | None = None
    rate_of: str | None = None  # another arm, whose learning rate it takes
    tied: bool | None = None  # by default no, or as in the model of `init`
    init: str | None = None  # a published model or one of our runs, to train on from
    new_rows: str | None = None  # pieces by default, mean, or a Python file
    new_rows_until: Share | None = None  # the share of the steps in which only they train

    @model_validator(mode="before")
    @classmethod
    def _from_init(cls, keys: Any) -> Any:
        return keys if issubclass(cls, Changes) else with_init_defaults(keys)


class Changes(ArmKeys):
    """Keys that stand in for a design's. Only those that are given count, and null restores a default."""

    @model_serializer(mode="wrap")
    def _given_only(self, whole: Any) -> dict[str, Any]:
        return {key: value for key, value in whole(self).items() if key in self.model_fields_set}


class Arm(Changes):
    @model_validator(mode="before")
    @classmethod
    def _with_bare_interventions(cls, keys: Any) -> Any:
        """`{pooling: {}}` stands for `{interventions: {pooling: {}}}`."""
        if not isinstance(keys, dict):
            return keys
        bare = {key: value for key, value in keys.items() if key not in cls.model_fields}
        if strays := [key for key in bare if key not in INTERVENTIONS.names and not is_plugin(str(key))]:
            raise ValueError(str(unknown("key", strays[0], [*cls.model_fields, *INTERVENTIONS.names])).rstrip("."))
        if bare and "interventions" in keys:
            raise ValueError(f"move {next(iter(bare))} into `interventions`, beside the others")
        return {key: keys[key] for key in keys if key not in bare} | ({"interventions": bare} if bare else {})


class Rung(Changes):
    """A further size, for the main arms."""

    seeds: Seeds | None = None
    arms: Names | None = None  # some of those


class OtherRecipe(Rung):
    """Another way to train, under which the main arms are compared again."""

    rungs: Count | None = None  # how many sizes it is used at, from the first


class Sizes(Keys):
    """A ladder whose rungs differ in nothing else. The first is the design's own size."""

    scale: Annotated[list[Scale], *DISTINCT, Field(min_length=2)]
    bytes_per_parameter: Positive | None = None


class Target(Keys):
    """The model that the user has in mind."""

    shape: Shape | str  # or a published model's name, folder or config.json
    bytes: Positive | None = None  # that the baseline reads there; by default as many for each parameter as here
    context_bytes: Context | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, value: Any) -> Any:
        return {"shape": value} if isinstance(value, str) else value


class Repeats(ArmKeys):
    """The settings that all arms start from, and how their comparison is repeated."""

    seeds: Seeds = [0, 1, 2]
    grid: dict[str, Annotated[list[bool | int | float | str], *DISTINCT, Field(min_length=1)]] = {}
    main_arms: Names | None = None  # those that the next three keys repeat; by default all
    ladder: list[Rung] = []
    other_corpora: Names = []
    other_recipes: dict[Name, OtherRecipe] = {}
    own_rates: Names = []  # arms that take another's learning rate, and are also trained at their own best
    target: Target | None = None

    @model_validator(mode="before")
    @classmethod
    def _with_rungs(cls, keys: Any) -> Any:
        """Spells out a ladder that is given by its `Sizes`."""
        if not (isinstance(keys, dict) and isinstance(keys.get("ladder"), dict)):
            return keys
        sizes = parsed(Sizes, keys["ladder"], "ladder")
        if given := [key for key in ("scale", "shape", "steps") if keys.get(key)]:
            raise ValueError(f"the ladder sets `{given[0]}` at each rung. Remove that key, or list the rungs")
        first, *others = sorted(sizes.scale)
        own = sizes.model_dump(exclude_none=True) | {"scale": first, "ladder": [{"scale": each} for each in others]}
        return keys | own


class Models(Repeats):
    """The design of a study that makes an arm of each of its vocabularies of one size."""

    size: VocabularySize


class Design(Repeats):
    corpus: str
    arms: dict[Name, Arm | None]
    baseline: str | None = None  # the first arm
    entropy_model: SmallModel = SmallModel(scale=1, steps=1000, context_bytes=32, batch_rows=32, learning_rate=0.012)

    @property
    def adding_plugins(self) -> list[str]:
        """The arms with an intervention of the user's that the baseline lacks."""
        setters = {
            name: arm if arm and "interventions" in arm.model_fields_set else self for name, arm in self.arms.items()
        }
        parts = {name: each.interventions or {} for name, each in setters.items()}
        return [
            name for name, own in parts.items() if any(map(is_plugin, own.keys() - parts.get(self.baseline_arm, {})))
        ]

    @property
    def baseline_arm(self) -> str:
        return self.baseline or next(iter(self.arms))
