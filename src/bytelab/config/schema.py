"""What a config may say. config/README.md explains every key."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator


def _no_repeats(items: list[Any]) -> list[Any]:
    if len(set(items)) < len(items):
        raise ValueError("a value is listed twice; remove one")
    return items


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
Sha256 = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]
# A list without repeats; a single value needs no brackets.
_Distinct = (
    BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value]),
    AfterValidator(_no_repeats),
)
Names = Annotated[list[str], *_Distinct]
Seeds = Annotated[list[Annotated[int, Field(ge=0)]], *_Distinct, Field(min_length=1)]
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


class Corpus(Section):
    language: Name
    files: Names = []
    url: str | None = None
    sha256: Sha256 | None = None
    dataset: Dataset | None = None
    wikipedia: bool = False
    format: Literal["text", "jsonl", "csv", "parquet"] | None = None
    encoding: str | None = None
    column: str = "text"
    documents: Literal["file", "line"] = "file"
    max_train_bytes: Count | None = None
    held_out_share: Annotated[float, Field(gt=0, le=0.25)] = 0.025
    max_held_out_bytes: Count = 20_000_000
    document_bytes: Annotated[int, Field(ge=64, le=1 << 20)] = 4096
    credit: str = ""

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if sum(map(bool, (self.files, self.url, self.dataset, self.wikipedia))) != 1:
            raise ValueError("give exactly one of files, url, dataset and wikipedia")
        if bool(self.url) != bool(self.sha256):
            raise ValueError("url and sha256 go together, so that a changed download is noticed")
        return self


class Resource(Section):
    """A data file: on disk, or downloaded."""

    file: str | None = None
    url: str | None = None
    sha256: Sha256 | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, value: Any) -> Any:
        if isinstance(value, str):
            return {"url" if value.startswith(("http://", "https://")) else "file": value}
        return value

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if bool(self.file) == bool(self.url):
            raise ValueError("give exactly one of file and url")
        return self


class Training(Section):
    device: Literal["cpu", "cuda"]
    precision: Literal["fp32", "bf16"] | None = None
    width_per_scale: Annotated[int, Field(ge=8)]
    eval_bytes: Count
    curve_points: Annotated[int, Field(ge=1, le=1000)] = 10
    weight_decay: Annotated[float, Field(ge=0)] = 0.1
    warmup_share: Share = 0.1
    decay_share: Share = 0.2
    checkpoint_seconds: Annotated[float, Field(ge=0)] = 300
    runs_at_once: Count | None = None
    gpus: Count | None = None
    micro_rows: Count | None = None
    sharded: bool | None = None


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


class Level(Section):
    """A model size and a length of training."""

    scale: Positive
    steps: Count


class SmallModel(Level):
    context_bytes: Annotated[int, Field(ge=8)]
    batch_rows: Count
    learning_rate: Positive


class Tokenizers(Section):
    corpora: Annotated[Names, Field(min_length=1)]
    builders: Annotated[Names, Field(min_length=1)]
    sizes: Sizes


class Boundaries(Section):
    builder: str
    size: VocabularySize
    method: str | None = None
    corpus: str | None = None  # that the vocabulary learns from, if not the study's


class Sweep(Section):
    rates: Annotated[Numbers, Field(min_length=2)]
    seeds: Seeds


class Simulation(Level):
    corpus: str
    seeds: Annotated[Seeds, Field(min_length=3)]
    context_bytes: Annotated[int, Field(ge=8)]
    batch_rows: Count
    subwords: Boundaries
    learning_rates: Rates
    sweep: Sweep | None = None
    arms: dict[Name, dict[str, dict[str, Any] | None]]
    factorial: Names = []
    main_arms: Names = []
    levels: list[Level] = []
    languages: Names = []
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
    context_bytes: Annotated[int, Field(ge=8)]
    batch_rows: Count
    learning_rate: Positive
    rate_width: Count | None = None
    entropy_model: SmallModel
    languages: Languages | None = None
    seed: int = 0
    bootstrap: Annotated[int, Field(ge=20)] = 400


class Models(SmallModel):
    """The small subword models that a study trains on its vocabularies."""

    size: VocabularySize
    seeds: Seeds


class InferenceModels(Models):
    corpus: str | None = None  # the study's first
    methods: Annotated[Names, Field(min_length=1)]


class Inference(Tokenizers):
    methods: Annotated[Names, Field(min_length=1)]
    sample_bytes: Count
    published: dict[Name, str] = {}
    morphology: dict[str, dict[Name, Resource]] = {}
    lexical_decision: dict[str, Resource] = {}
    models: InferenceModels | None = None


class Optimal(Section):
    corpus: str
    other_domain: str | None = None
    builders: Names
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
