"""One table for a model of several languages: in each, its compression, its premium and its loss."""

from collections import defaultdict

import numpy as np
import pandas as pd

from bytelab.config.records import MeasureRecord, PremiumRecord
from bytelab.config.schema import Config
from bytelab.stats.claims import Estimate
from bytelab.stats.effects import mean_effect, mean_over_sources
from bytelab.studies.findings import Result, built
from bytelab.studies.held_out import HeldOut
from bytelab.studies.labels import Labels, Role
from bytelab.studies.planning import point_name


def languages_table(results: list[Result], config: Config) -> pd.DataFrame:
    premiums, ginis = {}, {}
    for labels, found in built(results, Role.PREMIUM, PremiumRecord):
        ginis[point_name(labels.arm, **labels.grid)] = Estimate(**found["gini"])
        for corpus, premium in zip(labels.corpora or [], found["premiums"], strict=True):
            premiums[point_name(labels.arm, **labels.grid), corpus] = Estimate(**premium)
    by_arm: dict[tuple[str, str], list[tuple[Labels, MeasureRecord]]] = defaultdict(list)
    for labels, record in built(results, Role.MEASURE, MeasureRecord):
        if labels.corpus and "pieces" in record:
            by_arm[point_name(labels.arm, **labels.grid), labels.corpus].append((labels, record))
    rows = []
    for (arm, corpus), seeds in by_arm.items():
        labels, sizes = seeds[0][0], np.array(seeds[0][1]["documents"]["bytes"])
        pieces = np.mean([record["pieces"] for _, record in seeds], 0)
        origins = HeldOut.of(results, corpus, config.training.eval_bytes).origins
        row = {"arm": labels.arm, **labels.grid, "corpus": corpus, "language": config.language_of(corpus)}
        row |= mean_over_sources(sizes, pieces, np.zeros(len(sizes)) if origins is None else origins).columns(
            "bytes_per_token"
        )
        if premiums:
            row |= premiums.get((arm, corpus), Estimate()).columns("premium") | ginis.get(arm, Estimate()).columns(
                "gini"
            )
        row |= mean_effect(pd.Series([record["values"][""] for _, record in seeds])).columns("bpb")
        rows.append(row | {"learned_from": labels.learned_from})
    return pd.DataFrame(rows)
