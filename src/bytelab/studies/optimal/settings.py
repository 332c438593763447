"""What a config may say under `studies.optimal`."""

from typing import Annotated

from pydantic import Field

from bytelab.config.schema import Count, Evaluate, Keys, Models, Parts, Pretokenizer, Share, SmallModel, VocabularySizes


class Settings(Keys):
    corpus: str
    other_domain: str | None = None
    builders: Parts
    sizes: VocabularySizes
    pretokenizer: Pretokenizer | None = None
    sample_bytes: Count
    rounds: Annotated[int, Field(ge=1, le=30)]
    gap: Share
    entropy_model: SmallModel
    models: Models | None = None
    evaluate: Evaluate = Evaluate()
