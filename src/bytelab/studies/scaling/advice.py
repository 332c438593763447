"""From a fitted law, or the paper's, to a recipe for one budget."""

import math
from typing import Any

import numpy as np

from bytelab.errors import UserError
from bytelab.stats.claims import Estimate
from bytelab.stats.laws import LAW_ONE, LAW_TWO
from bytelab.stats.scaling import Law, predict

# Limisiewicz et al., arXiv 2605.01188, in the order of LAW_ONE and LAW_TWO.
_PAPER = {
    "latent": (0.465, 0.471, 17.5, 9.5e-3, -0.206, 0.035, 3342, 0.032, 18.2, 0.70),
    "subword": (0.501, 0.446, 2.8, 59e-3, -0.181, 0.129, 1087, 0.0575, 1577, 0.680),
}
_PAPER_RATES = {"latent": (1.0, 12.0), "subword": (1.01, 6.16)}


def paper_laws() -> list[Law]:
    return [
        Law(
            family,
            "en",
            {name: np.array([value], float) for name, value in zip((*LAW_ONE, *LAW_TWO), constants, strict=True)},
            (5e18, 2e21),
            _PAPER_RATES[family],
            [],
        )
        for family, constants in _PAPER.items()
    ]


def advise(law: Law, flops: float) -> dict[str, Any]:
    """`extrapolation` is the factor by which the budget lies outside those fitted, or 1."""
    if not (math.isfinite(flops) and flops > 0):
        raise UserError("--flops must be a positive number, like 1e20.")
    with np.errstate(all="ignore"):
        rate = law.draws["T0"] / flops ** law.draws["delta"]
    if not 0 < rate[0] < math.inf:
        raise UserError(f"These runs give no best rate. {' '.join(law.missing) or 'Their loss has no minimum in T.'}")
    values = {"compression": rate, **predict(law.draws, flops, rate)}
    values["bytes_per_parameter"] = values["bytes"] / values["parameters"]
    (least, most), (lowest, highest) = law.flops_range, law.rate_range
    return {
        "family": law.family,
        "language": law.language,
        "flops": flops,
        **{name: Estimate.of_draws(draws) for name, draws in values.items()},
        "fitted_flops": [least, most],
        "extrapolation": max(1.0, flops / most, least / flops),
        "rate_was_tried": bool(lowest <= rate[0] <= highest),
    }
