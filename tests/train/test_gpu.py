"""The compiled, replayed step on a GPU against the eager one on a CPU."""

from dataclasses import replace

import pytest
from samples import LATENT_FAMILY, ROOT, local, needs_gpu

from bytelab.config.specs import LocalSpec, ModelSpec, Optimizer, Placement
from bytelab.corpus.text import Text
from bytelab.interventions.registry import resolve
from bytelab.segment.patchers import after_whitespace
from bytelab.train.checking import made_up_text, source_for, tiny_spec
from bytelab.train.device import Device
from bytelab.train.trainer import Trainer
from bytelab.train.workload import workload_of

pytestmark = needs_gpu


def spec_with(name="pooling", until=None, **options):
    spec = tiny_spec(*resolve(name, options, name, None))
    each = replace(spec.interventions[0], until=until or spec.interventions[0].until)
    return replace(spec, model=ModelSpec(32, 1, 2), optimizer=Optimizer(0.003), steps=24, interventions=(each,))


PLAIN = replace(spec_with(), interventions=())
CASES = {
    "plain": PLAIN,
    "muon": replace(PLAIN, optimizer=Optimizer(0.003, name="muon", schedule="cosine", embedding_rate_factor=2)),
    "rmsprop": replace(PLAIN, optimizer=Optimizer(0.001, name="rmsprop", momentum=0.5)),
    "sgd, which is not replayed": replace(PLAIN, optimizer=Optimizer(0.1, name="sgd", momentum=0.5)),
    "a plug-in's optimizer": replace(
        PLAIN, optimizer=Optimizer(0.003, name="plugin", source=local(ROOT / "examples/lion.py"))
    ),
    "bf16, grouped heads": replace(PLAIN, model=ModelSpec(32, 1, 4, kv_heads=2, padded_symbols=512), precision="bf16"),
    "latent": replace(PLAIN, model=ModelSpec(32, 1, 2, local=LocalSpec(16, 1, 2, 2, 8), family=LATENT_FAMILY)),
    "accumulated": replace(PLAIN, placement=Placement(micro_rows=2)),
    "uncompiled": replace(PLAIN, placement=Placement(compiled=False)),
    "summed n-grams": spec_with("ngram_embeddings"),
    "engram": spec_with("ngram_embeddings", engram=True, lengths=[2, 3], hashes=8, rows=50),
    "pooling": spec_with("pooling", reduce="sum"),
    "end prior": spec_with("end_flags", table=True),
    "start bias": spec_with("start_flags", until=0.5, table=True),
    "positions": spec_with("subword_positions"),
    "loss per subword": spec_with("loss_per_subword"),
    "predict subword": spec_with("predict_subword", until=0.5),
    "masked attention": spec_with(str(ROOT / "examples/word_attention.py")),
}


def trainer_on(device, spec):
    text = Text.of(made_up_text(seed, 60) for seed in range(1, 30))
    source = replace(source_for(spec, text), patches=after_whitespace(text) if spec.model.local else None)
    precision = spec.precision if device == "cuda" else "fp32"
    return Trainer(spec, workload_of(spec, 4 if spec.model.local else 1), source, source, Device(device, precision))


def losses(trainer):
    return [trainer.loss.item() for _ in trainer.steps()] + [trainer.progress.curve[-1]["bpb"]]


@pytest.mark.parametrize("case", CASES)
def test_every_step_gives_the_cpus_loss(case):
    spec = CASES[case]
    rounds_to_bf16 = spec.precision == "bf16" or spec.optimizer.name == "muon"
    expected = losses(trainer_on("cpu", spec))
    assert expected[-2] < 0.95 * expected[0]
    assert losses(trainer_on("cuda", spec)) == pytest.approx(expected, rel=5e-3 if rounds_to_bf16 else 2e-4)


def test_a_run_that_draws_random_numbers_resumes_to_the_same_losses():
    spec = spec_with(str(ROOT / "examples/byte_dropout.py"), rate=0.5)
    expected, stopped, resumed = losses(trainer_on("cuda", spec)), trainer_on("cuda", spec), trainer_on("cuda", spec)
    list(zip(range(10), stopped.steps(), strict=False))
    resumed.restore(*stopped.state())
    assert losses(resumed) == pytest.approx(expected[10:], rel=1e-5)
