"""What a config may say. config/README.md explains every key."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, field_validator, model_validator

from bytelab.config.specs import ROPE_BASE


def _no_repeats(items: list[Any]) -> list[Any]:
    if len(set(items)) < len(items):
        raise ValueError("a value is listed twice; remove one")
    return items


def _labelled_apart(names: list[str]) -> list[str]:
    """Tables call a builder's or method's file by its stem."""
    labels = [Path(name).stem if name.lower().endswith(".py") else name for name in names]
    for name, label in zip(names, labels, strict=True):
        if labels.count(label) > 1 and name != label:
            raise ValueError(f"{name} and another would both be called {label} in the tables; rename the file")
    return names


def _safe_name(name: str) -> str:
    if not (len(name) <= 64 and name[:1].isalnum() and all(c.isalnum() or c in "_.+-" for c in name)):
        raise ValueError(
            f"{name!r} cannot be a name: start with a letter or digit, and use up to 64 of those and _ . + -"
        )
    return name


Name = Annotated[str, AfterValidator(_safe_name)]
Count = Annotated[int, Field(gt=0)]
Positive = Annotated[float, Field(gt=0)]
Share = Annotated[float, Field(ge=0, le=1)]
VocabularySize = Annotated[int, Field(gt=256, le=1_000_000)]
Beta = Annotated[float, Field(ge=0, lt=1)]
Decay = Annotated[float, Field(ge=0)]
RopeBase = Annotated[float, Field(gt=1)]
Context = Annotated[int, Field(ge=8)]
Seed = Annotated[int, Field(ge=0)]
Precision = Literal["fp32", "bf16"]
OptimizerName = Literal["adamw", "muon"]
Schedule = Literal["linear", "cosine"]
Sha256 = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]
# A list without repeats; a single value needs no brackets.
_Distinct = (
    BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value]),
    AfterValidator(_no_repeats),
)
Names = Annotated[list[str], *_Distinct]
Parts = Annotated[Names, AfterValidator(_labelled_apart)]
Seeds = Annotated[list[Seed], *_Distinct, Field(min_length=1)]
Numbers = Annotated[list[Positive], *_Distinct]
Sizes = Annotated[list[VocabularySize], *_Distinct, Field(min_length=1)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)


class Dataset(Section):
    path: str
    revision: str | None = None
    subset: str | None = None
    split: str = "train"
    max_bytes: Count


class Git(Section):
    url: Annotated[str, Field(pattern=r"^[^-\s][^\n\x00]*$")]
    commit: str
    files: Annotated[Names, Field(min_length=1)]

    @field_validator("commit")
    @classmethod
    def _is_pinned(cls, commit: str) -> str:
        if not re.fullmatch("[0-9a-fA-F]{40}", commit):
            raise ValueError("give a commit's 40 digits, so that the files cannot change")
        return commit.lower()


class Corpus(Section):
    language: Name
    files: Names = []
    url: str | None = None
    sha256: Sha256 | None = None
    dataset: Dataset | None = None
    git: Git | None = None
    wikipedia: bool = False
    format: Literal["text", "jsonl", "csv", "tsv", "parquet", "arrow"] | None = None
    encoding: str | None = None
    column: str = "text"
    documents: Literal["file", "line"] = "file"
    max_train_bytes: Count | None = None
    held_out_share: Annotated[float, Field(gt=0, le=0.25)] = 0.025
    max_held_out_bytes: Count = 20_000_000
    held_out_documents: Count | None = None
    document_bytes: Annotated[int, Field(ge=64, le=1 << 20)] = 4096
    credit: str = ""

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if sum(map(bool, (self.files, self.url, self.dataset, self.git, self.wikipedia))) != 1:
            raise ValueError("give exactly one of files, url, dataset, git and wikipedia")
        if bool(self.url) != bool(self.sha256):
            raise ValueError("url and sha256 go together, so that a changed download is noticed")
        return self


class Resource(Section):
    """A data file: on disk, or downloaded."""

    file: str | None = None
    url: str | None = None
    sha256: Sha256 | None = None
    git: Git | None = None
    optional: bool = False  # a file that is used only if it is there

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, value: Any) -> Any:
        if isinstance(value, str):
            return {"url" if value.startswith(("http://", "https://")) else "file": value}
        return value

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if sum(map(bool, (self.file, self.url, self.git))) != 1:
            raise ValueError("give exactly one of file, url and git")
        if self.optional and not self.file:
            raise ValueError("only a file on disk can be optional")
        return self

    @property
    def is_absent(self) -> bool:
        return self.optional and not Path(self.file or "").expanduser().exists()


class Recipe(Section):
    """Changes to how models train. Each key stands in for the one of its name in `training`."""

    optimizer: OptimizerName | None = None
    betas: tuple[Beta, Beta] | None = None
    momentum: Beta | None = None
    weight_decay: Decay | None = None
    embedding_rate_factor: Positive | None = None
    warmup_share: Share | None = None
    decay_share: Share | None = None
    schedule: Schedule | None = None
    rope_base: RopeBase | None = None


class Training(Section):
    device: Literal["cpu", "cuda"]
    precision: Precision | None = None
    width_per_scale: Annotated[int, Field(ge=8)]
    eval_bytes: Count
    curve_points: Annotated[int, Field(ge=1, le=1000)] = 10
    optimizer: OptimizerName = "adamw"
    betas: tuple[Beta, Beta] = (0.9, 0.95)
    momentum: Beta = 0.95
    weight_decay: Decay = 0.1
    embedding_rate_factor: Positive = 1
    warmup_share: Share = 0.1
    decay_share: Share = 0.2
    schedule: Schedule = "linear"
    rope_base: RopeBase = ROPE_BASE
    checkpoint_seconds: Annotated[float, Field(ge=0)] = 300
    runs_at_once: Count | None = None
    gpus: Count | None = None
    micro_rows: Count | None = None
    sharded: bool | None = None
    compile: bool = True

    def under(self, recipe: Recipe) -> Self:
        return self.model_copy(update=recipe.model_dump(include=set(Recipe.model_fields), exclude_none=True))


class Cluster(Section):
    account: Name | None = None
    cpu_partition: Name | None = None
    gpu_partition: Name | None = None
    gpu_memory_gb: Positive = 80
    gpus_per_node: Count = 8
    max_job_hours: Positive = 48


class Rates(Section):
    byte: Positive
    subword: Positive


class Shape(Section):
    width: Count
    layers: Count
    heads: Count
    kv_heads: Count | None = None
    feed_forward: Count | None = None
    symbols: Annotated[int, Field(gt=256)] | None = None

    @model_validator(mode="after")
    def _divides(self) -> Self:
        if self.width % (2 * self.heads):
            raise ValueError(f"a width of {self.width} gives {self.heads} heads no even width each; change one of them")
        if self.heads % (self.kv_heads or 1):
            raise ValueError(f"kv_heads must divide the {self.heads} heads")
        return self


class Size(Section):
    """A model size and a length of training."""

    scale: Positive | None = None
    shape: Shape | None = None  # instead of the scale
    steps: Count

    @model_validator(mode="after")
    def _has_a_model(self) -> Self:
        if not (self.scale or self.shape):
            raise ValueError("give a scale or a shape")
        return self


class SmallModel(Size):
    context_bytes: Context
    batch_rows: Count
    learning_rate: Positive


class Tokenizers(Section):
    corpora: Annotated[Names, Field(min_length=1)]
    builders: Annotated[Parts, Field(min_length=1)]
    sizes: Sizes


class Boundaries(Section):
    builder: str | None = None
    size: VocabularySize | None = None
    published: str | None = None  # a tokenizer's file or a model's name, instead of a builder
    method: str | None = None
    corpus: str | None = None  # that the vocabulary learns from, if not the study's

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, value: Any) -> Any:
        return {"published": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _has_a_vocabulary(self) -> Self:
        if not (self.published or (self.builder and self.size)):
            raise ValueError("give a builder and a size, or a `published` tokenizer")
        return self


class Sweep(Section):
    rates: Annotated[Numbers, Field(min_length=2)]
    seeds: Seeds
    main_arms: bool = False  # they get a sweep of their own at the first level


class RateRule(Section):
    """The exponents by which the best learning rate follows a model's width, its batch and its steps."""

    width: Annotated[float, Field(ge=-3, le=3)] = 0
    batch: Annotated[float, Field(ge=-3, le=3)] = 0
    steps: Annotated[float, Field(ge=-3, le=3)] = 0

    def factor(self, width: float, batch: float, steps: float) -> float:
        """On the learning rate, if the three are multiplied by these."""
        return width**self.width * batch**self.batch * steps**self.steps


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


class Simulation(Size):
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
    sentence: Annotated[str, Field(min_length=1, max_length=200)] | None = None


class SubwordVariant(Section):
    builder: str
    size: VocabularySize
    masked: Annotated[float, Field(ge=0, lt=1)] = 0
    expected_rate: Annotated[float, Field(ge=0.5)]


class Languages(Section):
    corpora: Names
    doubled: bool = True
    budget: Positive
    rates: Annotated[Numbers, Field(min_length=1)]
    parallel: dict[str, Resource] = {}


class Scaling(Section):
    corpus: str
    budgets: Annotated[Numbers, Field(min_length=1)]
    rates: Annotated[list[Annotated[float, Field(ge=1)]], *_Distinct]
    patches: Literal["entropy", "stride"] = "entropy"
    subwords: dict[Name, SubwordVariant] = {}
    subword_budgets: Numbers = []
    scales: Annotated[Numbers, Field(min_length=3)]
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


class Models(SmallModel):
    """The small subword models that a study trains on its vocabularies."""

    size: VocabularySize
    seeds: Seeds


class InferenceModels(Models):
    corpus: str | None = None  # the study's first
    methods: Annotated[Parts, Field(min_length=1)]


class Inference(Tokenizers):
    methods: Annotated[Parts, Field(min_length=1)]
    sample_bytes: Count
    published: dict[Name, str] = {}
    morphology: dict[str, dict[Name, Resource]] = {}
    lexical_decision: dict[str, Resource] = {}
    models: InferenceModels | None = None


class Optimal(Section):
    corpus: str
    other_domain: str | None = None
    builders: Parts
    sizes: Sizes
    sample_bytes: Count
    rounds: Annotated[int, Field(ge=1, le=30)]
    gap: Share
    entropy_model: SmallModel
    models: Models | None = None


class Studies(Section):
    tokenizers: Tokenizers | None = None
    simulation: Simulation | None = None
    scaling: Scaling | None = None
    inference: Inference | None = None
    optimal: Optimal | None = None


class Config(Section):
    name: Name
    store: str = "results/store"
    margin: Positive = 0.01
    corpora: dict[Name, Corpus]
    training: Training
    cluster: Cluster = Cluster()
    studies: Studies

    @model_validator(mode="after")
    def _is_usable(self) -> Self:
        if self.name.lower() in ("store", "reference"):
            raise ValueError(f"name: results/{self.name} is reserved; choose another name")
        if not self.study_names:
            raise ValueError("studies: list at least one")
        return self

    @property
    def study_names(self) -> list[str]:
        return [name for name, settings in self.studies if settings is not None]
