"""Tries an intervention or a model family at a tiny size, on made-up text, for `bytelab check` and our tests."""

import random
from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import islice
from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from bytelab.config.parts import FAMILIES, plugin_file
from bytelab.config.plugins import describe_error, forget_plugins, is_plugin, load_module
from bytelab.config.specs import (
    CorpusSpec,
    InterventionSpec,
    ModelSpec,
    Optimizer,
    Part,
    RunSpec,
    SegmentationSpec,
    VocabularySpec,
)
from bytelab.corpus.text import Text
from bytelab.errors import UserError
from bytelab.families.family import Family, resolve_family, row_flops
from bytelab.interventions.registry import Traits, resolve
from bytelab.model.operations import plain_torch
from bytelab.segment.encoder import Encoder
from bytelab.segment.patchers import after_whitespace
from bytelab.train.data import Arrays, Source, source_of
from bytelab.train.device import Device
from bytelab.train.leaks import paid_leak, perturb, text_leak
from bytelab.train.learner import bytes_per_position
from bytelab.train.shape import shape_of
from bytelab.train.trainer import Trainer
from bytelab.train.trial import require_effect
from bytelab.vocab.building import build_vocabulary

STEPS, LENGTH, SUBWORDS = 8, 32, 320
FLOPS_TOLERANCE = 0.02
_MOVED = "Changing the text from byte {} on changed the prediction for that byte or an earlier one."


def made_up_text(seed: int, words: int = 2000) -> bytes:
    """Words that share beginnings, so that where a subword starts depends on what follows."""
    rng = random.Random(seed)
    syllables = ["ka", "kan", "an", "to", "ton", "on", "e", "ne", "n", "sé", "ri", "ris", "t"]
    return " ".join("".join(rng.choices(syllables, k=rng.randint(1, 4))) for _ in range(words)).encode()


@cache
def _encoder() -> Encoder:
    return Encoder(build_vocabulary([made_up_text(0)], "bpe", SUBWORDS))


def tiny_spec(part: Part, traits: Traits) -> RunSpec:
    corpus = CorpusSpec()
    subwords = SegmentationSpec(corpus, "vocabulary", VocabularySpec(Part("bpe"), corpus, SUBWORDS))
    # On to the end wherever that is allowed, so that a prior's payment is tried too.
    until = 1.0 if traits.bytes_per_position == 1 else 0.75
    each = InterventionSpec(part, until, subwords if traits.uses_boundaries else None, traits.bytes_per_position)
    return RunSpec(
        corpus, ModelSpec(16, 2, 2), Optimizer(0.01), LENGTH, 4, 512, 0, STEPS, interventions=(each,), curve_points=1
    )


def tiny_family_spec(family: Family, part: Part) -> RunSpec:
    corpus = CorpusSpec()
    patches = SegmentationSpec(corpus, "whitespace") if family.uses_patches else None
    model = family.specify(ModelSpec(32, 2, 2), part)
    return RunSpec(corpus, model, Optimizer(0.01), LENGTH, 4, 512, 0, STEPS, segmentation=patches, curve_points=1)


def source_for(spec: RunSpec, text: Text) -> Source:
    return source_of(spec, text, lambda each: _encoder().segment(text) if each.vocabulary else after_whitespace(text))


def tiny_trainer(spec: RunSpec, device: Device | None = None) -> Trainer:
    source = source_for(spec, Text.of(made_up_text(seed, 60) for seed in range(1, 30)))
    return Trainer(spec, shape_of(spec, 4 if spec.segmentation else 1), source, source, device or Device("cpu"))


def _shapes(spec: RunSpec) -> str:
    trainer = tiny_trainer(spec)
    list(trainer.steps())
    if trainer.progress.diverged:
        raise UserError("The loss is not finite after a few steps. Look for a division by zero, or a log of it.")
    return f"trains for {STEPS} steps, and evaluates"


def _batches(trainer: Trainer, count: int) -> list[Arrays]:
    arrays = trainer.order.read(0, count, LENGTH * bytes_per_position(trainer.learner.attached))[0]
    return [{name: values[step] for name, values in arrays.items()} for step in range(count)]


def _gradients(spec: RunSpec) -> str:
    trainer = tiny_trainer(spec)
    learner = trainer.learner
    perturb(learner)
    learner(trainer.device.tensors(_batches(trainer, 1)[0]), learner.attached).backward()
    own = learner.added[0] if spec.interventions else learner.model
    wanted = {f"the weight {name!r}": weight for name, weight in own.named_parameters() if weight.requires_grad}
    for name, weight in {"the model": learner.model.embedding.weight, **wanted}.items():
        if weight.grad is None or not weight.grad.any() or not weight.grad.isfinite().all():
            raise UserError(f"No finite gradient reaches {name}. Use it, and do not detach the result.")
    for each in learner.attached:
        require_effect(learner, each, _batches(trainer, 20))
    return f"reach the model and {len(wanted)} {'added ' * bool(spec.interventions)}weights"


def _flops(spec: RunSpec) -> str:
    """Equal FLOPs mean only as much as the family's formula, so torch's counter checks it."""
    trainer = tiny_trainer(spec)
    learner = trainer.learner
    tensors = {name: values[:1] for name, values in trainer.device.tensors(_batches(trainer, 1)[0]).items()}
    with plain_torch(), sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        learner(tensors, ()).backward()
    patches = trainer.shape.slots if learner.patches_per_row is None else int(learner.patches_per_row)
    ratio = row_flops(spec.model, LENGTH, patches).total / counter.get_total_flops()
    if abs(ratio - 1) > FLOPS_TOLERANCE:
        raise UserError(
            f"`flops` gives {ratio:.3g} times what torch counts. Count 6 for each multiply-add of a product."
        )
    return f"are {ratio:.3f} times what torch counts"


def _family_leaks(spec: RunSpec) -> str:
    learner = tiny_trainer(spec).learner
    perturb(learner)
    text, *others = (made_up_text(seed, 40) for seed in range(100, 104))
    for other in others:  # with another number of patches, sums are rounded otherwise
        if t := text_leak(learner, (), partial(source_for, spec), text, other, LENGTH, tolerance=1e-4):
            raise UserError(f"{_MOVED.format(t)} Let a position read only itself and those before it.")
    return "none"


def _leaks(spec: RunSpec) -> str:
    learner = tiny_trainer(spec).learner
    perturb(learner)
    (each,), texts = (
        learner.attached,
        [made_up_text(seed, 40 * spec.interventions[0].reads) for seed in range(100, 104)],
    )
    found = (
        text_leak(learner, (each,), lambda text: source_for(spec, text), texts[0], other, LENGTH) for other in texts[1:]
    )
    if (t := next(filter(None, found), None)) is None:
        return "none"
    if not each.leaks:
        raise UserError(
            f"{_MOVED.format(t)} Read only `batch.inputs` up to each position, or declare `reads_ahead = True`, which "
            "leaves its `bpb` empty."
        )
    if not each.sizes.pays:
        return "declared and not paid for, so `bpb` will be empty while it is on in evaluation"
    first, *others = (source_for(spec, Text.of([text])) for text in texts)
    for other in others:
        if (t := paid_leak(learner, (each,), first, other, LENGTH)) is not None:
            raise UserError(
                f"The predictions at byte {t} use something that `charge` has not paid for. Charge for every flag read."
            )
    return "declared, and paid for in full"


def _resuming(spec: RunSpec) -> str:
    whole = tiny_trainer(spec)
    list(whole.steps())
    stopped = tiny_trainer(spec)
    list(islice(stopped.steps(), STEPS // 2))
    tensors, progress = stopped.state()
    forget_plugins()
    resumed = tiny_trainer(spec)
    resumed.restore(tensors, progress)
    list(resumed.steps())
    if not all(
        torch.equal(a, b) for a, b in zip(whole.learner.parameters(), resumed.learner.parameters(), strict=True)
    ):
        raise UserError(
            "A run that was stopped and resumed ended with other weights. Keep no state outside `weights`, "
            "and draw random numbers only from torch's default generator."
        )
    return "gives the same weights"


def findings(spec: RunSpec) -> Iterator[tuple[str, bool, str]]:
    """Each check's name, whether it passed, and what it found. If the shapes fail, nothing else can run."""
    checks: dict[str, Callable[[RunSpec], str]] = {"shapes": _shapes, "gradients": _gradients}
    checks |= {"leaks": _leaks} if spec.interventions else {"flops": _flops, "leaks": _family_leaks}
    part = spec.interventions[0].part if spec.interventions else spec.model.family
    for name, check in (checks | {"resuming": _resuming}).items():
        try:
            yield name, True, check(spec)
        except (Exception, SystemExit) as error:
            source = None if isinstance(error, UserError) or not part else part.source
            yield name, False, describe_error(error, source.path) if source else str(error)
            if name == "shapes":
                return


def spec_to_check(name: str, options: dict[str, Any]) -> RunSpec:
    """For a family if that is what the name or the file gives, and otherwise for an intervention."""
    defined = vars(load_module(plugin_file(name))).values() if is_plugin(name) else ()
    if name in FAMILIES.names or any(isinstance(each, type) and Family in each.__mro__[1:] for each in defined):
        return tiny_family_spec(*resolve_family(name, options, name))
    return tiny_spec(*resolve(name, options, name, cache=None))
