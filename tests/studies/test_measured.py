"""Effects on many measures at once, on planted values."""

import numpy as np
import pandas as pd
import pytest
from statsmodels.stats.multitest import multipletests

from bytelab.config.loading import load_config
from bytelab.studies.measured import effects_table

FURTHER, PARTS = [f"mine.{number}" for number in range(8)], [f"breakdown.{kind}" for kind in ("digits", "spaces")]


def effects_on(measures, seed=0, value_of=lambda arm, measure, noise: noise):
    rng = np.random.default_rng(seed)
    rows = [
        {"measure": measure, "arm": arm, "seed": number, "value": value_of(arm, measure, rng.normal())}
        | {
            "id": f"{arm}-{number}",
            "corpus": None,
            "status": "done",
            "steps": 100,
            "parameters": 1,
            "is_untuned": False,
        }
        for measure in measures
        for arm in ("bytes", "bpe", "unigram")
        for number in range(3)
    ]
    return effects_table(pd.DataFrame(rows), [], "bytes", [], load_config("quick"))


def test_the_loss_its_parts_and_the_further_measures_are_a_family_each():
    effects = effects_on(["bpb", *FURTHER, *PARTS], value_of=lambda arm, _, noise: noise + 5 * (arm == "bpe"))
    for family in (["bpb"], FURTHER, PARTS):
        own = effects[effects.measure.isin(family)]
        assert list(own.p_holm) == pytest.approx(multipletests(own.p, method="holm")[1]) and own.p_holm.min() < 1


def test_a_measure_whose_interval_excludes_zero_by_luck_is_not_called_an_effect():
    tables = [effects_on(FURTHER, seed) for seed in range(20)]
    assert sum((each.low * each.high > 0).any() for each in tables) >= 7
    assert sum(each.significant.any() for each in tables) <= 3


def test_a_part_that_an_arm_cannot_have_is_no_test():
    def value_of(arm, measure, noise):
        return np.nan if measure == "breakdown.first letter" and arm != "bytes" else noise + 5 * (arm == "bpe")

    without, beside = (effects_on(names, value_of=value_of) for names in (PARTS, [*PARTS, "breakdown.first letter"]))
    pd.testing.assert_frame_equal(without, beside, check_dtype=False)
