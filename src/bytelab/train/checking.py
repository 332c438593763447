"""Tries an intervention on a tiny model and a made-up text, for `bytelab check` and for our own tests."""

import random
from collections.abc import Callable, Iterator
from functools import cache
from itertools import islice

import torch

from bytelab.config.plugins import describe_error, forget_plugins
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
from bytelab.interventions.registry import Traits
from bytelab.model.counts import shape_of
from bytelab.segment.encoder import Encoder
from bytelab.train.data import Source
from bytelab.train.device import Device
from bytelab.train.leaks import paid_leak, text_leak, unsettle
from bytelab.train.trainer import Trainer
from bytelab.vocab.building import build_vocabulary

STEPS, LENGTH, SUBWORDS = 8, 32, 320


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


def source_for(spec: RunSpec, text: Text) -> Source:
    return Source(
        text,
        spec.model.symbols,
        boundaries=tuple(_encoder().segment(text) if i.boundaries else None for i in spec.interventions),
    )


def tiny_trainer(spec: RunSpec) -> Trainer:
    source = source_for(spec, Text.of(made_up_text(seed, 60) for seed in range(1, 30)))
    return Trainer(spec, shape_of(spec), source, source, Device("cpu"))


def _shapes(spec: RunSpec) -> str:
    trainer = tiny_trainer(spec)
    list(trainer.steps())
    if trainer.progress.diverged:
        raise UserError("The loss is not finite after a few steps. Look for a division by zero, or a log of it.")
    return f"trains for {STEPS} steps, and evaluates"


def _gradients(spec: RunSpec) -> str:
    trainer = tiny_trainer(spec)
    learner, length = trainer.learner, LENGTH * spec.interventions[0].reads
    unsettle(learner)
    tensors = trainer.device.tensors({name: values[0] for name, values in trainer.lanes.read(0, 1, length)[0].items()})
    learner(tensors, learner.attached).backward()
    wanted = {f"the weight {name!r}": weight for name, weight in learner.added[0].named_parameters()}
    for name, weight in {"the model": learner.model.embedding.weight, **wanted}.items():
        if weight.grad is None or not weight.grad.any() or not weight.grad.isfinite().all():
            raise UserError(f"No finite gradient reaches {name}. Use it in a hook, and do not detach the result.")
    return f"reach the model and {len(wanted)} added weights"


def _leaks(spec: RunSpec) -> str:
    learner = tiny_trainer(spec).learner
    unsettle(learner)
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
            f"Changing the text from byte {t} on changed the prediction for that byte or an earlier one. Read only "
            "`batch.inputs` up to each position, or declare `reads_ahead = True`, which leaves its `bpb` empty."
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


def check_intervention(spec: RunSpec) -> Iterator[tuple[str, bool, str]]:
    """Each check's name, whether it passed, and what it found. If the shapes fail, nothing else can run."""
    checks: dict[str, Callable[[RunSpec], str]] = {
        "shapes": _shapes,
        "gradients": _gradients,
        "leaks": _leaks,
        "resuming": _resuming,
    }
    for name, check in checks.items():
        try:
            yield name, True, check(spec)
        except Exception as error:
            source = spec.interventions[0].part.source
            yield (
                name,
                False,
                str(error) if isinstance(error, UserError) or not source else describe_error(error, source.path),
            )
            if name == "shapes":
                return
