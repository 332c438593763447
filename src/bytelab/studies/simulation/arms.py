"""From the arms of a config to intervention specs."""

from dataclasses import dataclass
from itertools import combinations
from typing import Any

from pydantic import ValidationError

from bytelab.config.loading import explain
from bytelab.config.parts import label
from bytelab.config.schema import Boundaries, Simulation
from bytelab.config.specs import CorpusSpec, InterventionSpec, SegmentationSpec
from bytelab.errors import UserError, unknown
from bytelab.interventions.registry import resolve
from bytelab.studies.planning import Planner

WHERE = "studies.simulation"
BASELINE, ANCHOR = "bytes", "subwords"
PLACEBOS = ("random", "whitespace")


@dataclass(frozen=True)
class Arm:
    interventions: tuple[InterventionSpec, ...]
    labels: dict[str, Any]


class Arms:
    """The arms for one corpus, and the segmentations that they use, by description."""

    def __init__(self, settings: Simulation, planner: Planner, corpus: CorpusSpec) -> None:
        self.settings, self.planner, self.corpus = settings, planner, corpus
        self.segmentations: dict[str, SegmentationSpec] = {}
        self.source, self.subwords = self._boundaries({}, f"{WHERE}.subwords")
        self.by_name = {name: self._arm(name, parts) for name, parts in settings.arms.items()}

    def _boundaries(self, given: Any, where: str) -> tuple[str, SegmentationSpec]:
        if given == "random":
            name, spec = "random", SegmentationSpec(self.corpus, "random", like=self.subwords)
        elif given == "whitespace":
            name, spec = "whitespace", SegmentationSpec(self.corpus, "whitespace")
        elif isinstance(given, str) and ("/" in given or "." in given):  # a model's name or a file, not a misspelling
            name, spec = self._subwords({"published": given}, where)
        elif isinstance(given, dict):
            name, spec = self._subwords(given, where)
        else:
            raise unknown("boundaries", given, [*PLACEBOS, "{builder: B, size: N}", "a published tokenizer"], where)
        self.segmentations[name] = spec
        return name, spec

    def _subwords(self, given: dict[str, Any], where: str) -> tuple[str, SegmentationSpec]:
        """What `given` leaves out is as for the anchor, as far as both are built or both are published."""
        for key in given.keys() - Boundaries.model_fields.keys():
            raise unknown("key", key, Boundaries.model_fields, f"{where}.{key}")
        inherited = self.settings.subwords.model_dump()
        if "published" in given or (inherited["published"] and given.keys() & {"builder", "size", "corpus"}):
            inherited |= {"published": None, "method": None}
        try:
            chosen = Boundaries.model_validate(inherited | given)
        except ValidationError as error:
            raise UserError(explain(error, where)) from None
        method = label(chosen.method or "")
        if chosen.published:
            vocabulary, words = self.planner.published(chosen.published, where), [chosen.published, method]
        else:
            assert chosen.builder and chosen.size
            learns_from = self.planner.corpus(chosen.corpus, where) if chosen.corpus else self.corpus
            vocabulary = self.planner.vocabulary(learns_from, chosen.builder, chosen.size, where)
            words = [label(chosen.builder), str(chosen.size), method, chosen.corpus or ""]
        return " ".join(filter(None, words)), self.planner.subwords(self.corpus, vocabulary, chosen.method, where)

    def _intervention(self, name: str, given: dict[str, Any], where: str) -> tuple[InterventionSpec, str]:
        options = {key: value for key, value in given.items() if key not in ("until", "boundaries")}
        part, traits = resolve(name, options, where, self.planner.cache)
        until = given.get("until", traits.default_until)
        if isinstance(until, bool) or not isinstance(until, int | float) or not 0 <= until <= 1:
            raise UserError(f"{where}.until: give the share of training that it lasts, from 0 to 1, not {until!r}.")
        if traits.bytes_per_position > 1 and until == 1:
            raise UserError(f"{where}.until: a model must return to plain bytes to be scored. Give a share below 1.")
        if traits.is_idle:
            raise UserError(f"{where}: with these options it changes nothing. Change them, or remove the arm.")
        source, boundaries = "", None
        if traits.uses_boundaries:
            source, boundaries = self._boundaries(given.get("boundaries", {}), f"{where}.boundaries")
            if traits.uses_subword_ids and not boundaries.vocabulary:
                raise UserError(f"{where}.boundaries: {name} needs subword ids. Give a builder and a size.")
        elif "boundaries" in given:
            raise UserError(f"{where}.boundaries: {name} uses no boundaries. Remove the option.")
        is_published = boundaries and boundaries.vocabulary and boundaries.vocabulary.published
        return InterventionSpec(
            part,
            float(until),
            boundaries,
            traits.bytes_per_position,
            in_curves=self.settings.biases_in_curves or until == 1,
            published_size=self.planner.symbols(boundaries) if is_published else 0,
        ), source

    def _arm(self, name: str, parts: dict[str, dict[str, Any] | None]) -> Arm:
        where = f"{WHERE}.arms.{name}"
        if name in (BASELINE, ANCHOR):
            raise UserError(f"{where}: that is the name of an anchor, which always runs. Choose another.")
        if not parts:
            raise UserError(f"{where}: name an intervention, like `{name}: {{pooling: {{k: 2}}}}`.")
        made = [self._intervention(part, options or {}, f"{where}.{part}") for part, options in parts.items()]
        labels: dict[str, Any] = {"factors": [name]}
        if len(made) == 1:
            spec, source = made[0]
            # Claims find their arms by content, so that renaming or redefining one cannot mislead them.
            form = f"{spec.part.name} {'prior' if spec.until == 1 else 'bias'}"
            labels |= {"form": form, "source": source, "default_source": source in ("", self.source), "k": spec.reads}
        return _checked(tuple(spec for spec, _ in made), labels, where)

    def named(self, names: list[str], key: str) -> dict[str, Arm]:
        for name in names:
            if name not in self.by_name:
                raise unknown("arm", name, self.by_name, f"{WHERE}.{key}")
        return {name: self.by_name[name] for name in names}

    def factorial(self) -> dict[str, Arm]:
        """Every combination of two or more of the factors."""
        factors, arms = self.named(self.settings.factorial, "factorial"), {}
        if len(factors) > 6:
            raise UserError(f"{WHERE}.factorial: {len(factors)} factors make too many arms. Give at most 6.")
        for count in range(2, len(factors) + 1):
            for names in combinations(factors, count):
                if (joined := "+".join(names)) in self.by_name:
                    raise UserError(f"{WHERE}.arms.{joined}: the factorial makes an arm of that name. Remove this one.")
                specs = tuple(spec for name in names for spec in factors[name].interventions)
                arms[joined] = _checked(specs, {"factors": list(names)}, f"{WHERE}.factorial")
        return arms


def _checked(specs: tuple[InterventionSpec, ...], labels: dict[str, Any], where: str) -> Arm:
    if sum(spec.reads > 1 for spec in specs) > 1:
        raise UserError(f"{where}: only one intervention of an arm may pool bytes. Remove the other.")
    return Arm(specs, labels)
