"""A model together with its interventions. This is the one place that calls their hooks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields

import torch
from torch import Tensor, nn

from bytelab.config.specs import RunSpec
from bytelab.errors import UserError
from bytelab.interventions.hooks import Batch, Intervention, Pieces, Prediction, Sizes
from bytelab.interventions.registry import create, leaks
from bytelab.model.latent import LatentModel
from bytelab.model.layers import generator_for, initialize
from bytelab.model.operations import cross_entropy
from bytelab.model.transformer import Transformer

Tensors = Mapping[str, Tensor]
_PIECE_FIELDS = tuple(field.name for field in fields(Pieces))


@dataclass(frozen=True)
class Attached:
    """An intervention in a run."""

    number: int  # its place in the spec
    hooks: Intervention
    sizes: Sizes
    leaks: bool

    def view(self, batch: Batch, tensors: Tensors) -> Batch:
        """The batch with this intervention's own boundaries."""
        if not self.hooks.uses_boundaries:
            return batch
        pieces = Pieces(*(tensors[f"{self.number}.{name}"] for name in _PIECE_FIELDS))
        return Batch(batch.inputs, batch.targets, batch.bytes_per_position, pieces)

    def checked(self, hook: str, value: Tensor, *shapes: Sequence[int]) -> Tensor:
        if not isinstance(value, Tensor) or not any(tuple(value.shape) == tuple(shape) for shape in shapes):
            found = f"shape {tuple(value.shape)}" if isinstance(value, Tensor) else type(value).__name__
            raise UserError(
                f"{type(self.hooks).__name__}.{hook} returned {found}. Return a tensor of shape {tuple(shapes[0])}."
            )
        return value


Active = tuple[Attached, ...]


def bytes_per_position(active: Active) -> int:
    return max([1, *(each.hooks.bytes_per_position for each in active)])


class Learner(nn.Module):
    def __init__(self, spec: RunSpec, slots: int = 0) -> None:
        super().__init__()
        self.model = LatentModel(spec.model, slots) if spec.model.local else Transformer(spec.model)
        initialize(self.model, spec.seed, spec.model.layers)
        self.added = nn.ModuleList()
        attached = []
        for number, each in enumerate(spec.interventions):
            hooks = create(each.part)
            leaking = leaks(hooks, each)
            vocabulary = each.boundaries and each.boundaries.vocabulary
            subwords = (vocabulary.size or each.published_size) if vocabulary else 0
            pays = leaking and hooks.can_pay and each.until >= 1 and not hooks.training_only
            sizes = Sizes(self.model.embedding.embedding_dim, subwords, pays)
            attached.append(Attached(number, hooks, sizes, leaking))
            weights = nn.ParameterDict()
            for name, weight in hooks.weights(sizes).items():
                generator = generator_for(spec.seed, f"{type(hooks).__name__}.{name}")
                weights[name] = nn.Parameter(weight.deviation * torch.randn(weight.shape, generator=generator))
            self.added.append(weights)
        self.attached: Active = tuple(sorted(attached, key=lambda each: each.hooks.order))

    def weights_of(self, each: Attached) -> Tensors:
        return self.added[each.number]  # type: ignore[return-value]

    def predict(self, tensors: Tensors, active: Active) -> tuple[Prediction, Batch]:
        batch = Batch(tensors["inputs"], tensors["targets"], bytes_per_position(active))
        rows, size = batch.inputs.shape
        length = size // batch.bytes_per_position
        for each in active:
            changed = each.hooks.batch(each.view(batch, tensors))
            inputs, targets = (each.checked("batch", t, (rows, size)) for t in (changed.inputs, changed.targets))
            batch = Batch(inputs, targets, batch.bytes_per_position)
        x = self.model.embedding(batch.inputs)
        positions = torch.arange(length, device=x.device)[None]
        for each in active:
            view = each.view(batch, tensors)
            shape = (rows, x.shape[1] // each.hooks.bytes_per_position, x.shape[2])
            x = each.checked("embed", each.hooks.embed(x, view, self.weights_of(each)), shape)
            positions = each.checked("positions", each.hooks.positions(positions, view), (rows, length), (1, length))
        patches = [tensors["patch_ends"]] if "patch_ends" in tensors else []
        hidden = self.model(x, positions, *patches)
        return Prediction(hidden, self.model.head(hidden)), batch

    def charges(self, prediction: Prediction, batch: Batch, tensors: Tensors, active: Active) -> list[Tensor]:
        """Nats [rows, positions] from each intervention that pays."""
        return [
            each.checked(
                "charge",
                each.hooks.charge(prediction, each.view(batch, tensors), self.weights_of(each)),
                prediction.logits.shape[:2],
            )
            for each in active
            if each.sizes.pays
        ]

    def forward(self, tensors: Tensors, active: Active) -> Tensor:
        """The training loss."""
        prediction, batch = self.predict(tensors, active)
        loss = cross_entropy(prediction.logits, batch.per_position(batch.targets)).mean()
        for each in active:
            changed = each.hooks.loss(loss, prediction, each.view(batch, tensors), self.weights_of(each))
            loss = each.checked("loss", changed, ())
        for charge in self.charges(prediction, batch, tensors, active):
            loss = loss + charge.mean()
        return loss
