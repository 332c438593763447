"""Bytes per token on test text."""

import pandas as pd

from bytelab.config.records import ScoreRecord
from bytelab.config.schema import Config
from bytelab.stats.claims import Estimate
from bytelab.studies.findings import Findings, Result, built
from bytelab.studies.labels import Role
from bytelab.studies.tables import vocabulary_notes


def analyse(results: list[Result], config: Config) -> Findings:
    rows = [
        labels.columns() | Estimate(**record["scores"]["bytes_per_token"]).columns("bytes_per_token")
        for labels, record in built(results, Role.SCORE, ScoreRecord)
    ]
    return Findings(
        f"{len(rows)} vocabularies", "", {"compression": pd.DataFrame(rows)}, notes=vocabulary_notes(results)
    )
