"""Our models in lm-evaluation-harness. `python -m bytelab.harness` is its command, with `--model bytelab` added."""

import math
from typing import Any

import lm_eval.models  # noqa: F401  (it lists its own models only if it knows none yet)
from lm_eval.api.model import LM
from lm_eval.api.registry import register_model

from bytelab.measures.generation import generate
from bytelab.measures.loading import load_model

DEFAULT_GENERATED_BYTES = 256


@register_model("bytelab")
class Adapter(LM):
    def __init__(self, pretrained: str, device: str | None = None, **_: Any) -> None:
        """The harness's batch size is ignored, since scores do not depend on it."""
        import torch

        super().__init__()
        self.model = load_model(pretrained, device if device and torch.cuda.is_available() else "cpu")

    def loglikelihood(self, requests: list[Any], **_: Any) -> list[tuple[float, bool]]:
        questions = []
        for context, continuation in (request.args for request in requests):
            query = context.rstrip()  # as the harness does for its own models
            questions.append((query, [context[len(query) :] + continuation]))
        answers = self.model.answers(questions)
        return list(zip((-math.log(2) * answers.bits).tolist(), answers.is_greedy.tolist(), strict=True))

    def loglikelihood_rolling(self, requests: list[Any], **_: Any) -> list[float]:
        return (-math.log(2) * self.model.scores([each.args[0] for each in requests], is_rolling=True)[0]).tolist()

    def generate_until(self, requests: list[Any], **_: Any) -> list[str]:
        """`max_gen_toks` counts bytes."""
        texts = []
        for seed, (context, options) in enumerate(request.args for request in requests):
            until = options.get("until") or []
            stops = [stop.encode() for stop in ([until] if isinstance(until, str) else until) if stop]
            size_bytes = options.get("max_gen_toks", DEFAULT_GENERATED_BYTES)
            temperature = options.get("temperature", 1) if options.get("do_sample") else 0
            text = generate(self.model, context.encode(), size_bytes, seed, temperature, stops)
            texts.append(text.decode(errors="replace"))
        return texts


if __name__ == "__main__":
    from lm_eval.__main__ import cli_evaluate

    cli_evaluate()
