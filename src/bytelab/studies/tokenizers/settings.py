"""What a config may say under `studies.tokenizers`."""

from typing import Annotated

from pydantic import Field

from bytelab.config.schema import Keys, Names, Parts, Pretokenizer, VocabularySizes


class Settings(Keys):
    corpora: Annotated[Names, Field(min_length=1)]
    builders: Annotated[Parts, Field(min_length=1)]
    sizes: VocabularySizes
    pretokenizer: Pretokenizer | None = None
