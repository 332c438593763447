"""Bytes per token on test text."""

import pandas as pd

from bytelab.config.schema import Config
from bytelab.stats.claims import Estimate
from bytelab.studies.findings import Findings, Result, built


def analyse(results: list[Result], config: Config) -> Findings:
    rows = [
        labels | Estimate(**record["scores"]["bytes_per_token"]).columns("bytes_per_token")
        for labels, record in built(results, "score")
    ]
    return Findings(f"{len(rows)} vocabularies", "", {"compression": pd.DataFrame(rows)})
