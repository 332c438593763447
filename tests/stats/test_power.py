import numpy as np
import pytest
from scipy import stats

from bytelab.stats.power import seeds_needed


@pytest.mark.parametrize(("pilot_seeds", "effect", "tests"), [(3, 0.4, 1), (5, 0.5, 4)])
def test_the_advised_seeds_show_the_effect_as_often_as_stated(pilot_seeds, effect, tests):
    """A pilot, the advice, then a new experiment of that size. The true deviation is 1."""
    rng, shown = np.random.default_rng(0), []
    for _ in range(150):
        advice = seeds_needed(effect, rng.normal(effect, 1, pilot_seeds).std(ddof=1), pilot_seeds, tests)
        shown += list(stats.ttest_1samp(rng.normal(effect, 1, (20, advice)), 0, axis=1).pvalue < 0.05 / tests)
    assert np.mean(shown) == pytest.approx(0.8, abs=0.06)


def test_with_a_known_deviation_it_is_the_textbooks_number():
    assert seeds_needed(0.5, 1, 10**6) == 34  # Cohen's medium effect, for a paired t test
