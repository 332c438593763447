"""Chooses a learning rate on tuning text."""

import math
from collections.abc import Callable
from typing import cast

from bytelab.config.schema import Sweep
from bytelab.config.specs import RunSpec
from bytelab.store import Store
from bytelab.studies.planning import Round


def swept(sweep: Sweep, runs_at: Callable[[float], Round], store: Store, otherwise: float) -> tuple[float, Round]:
    """The learning rate with the least mean loss, and the runs that find it. One diverged seed rules a rate out."""
    tried = {learning_rate: runs_at(learning_rate) for learning_rate in sweep.rates}

    def total(learning_rate: float) -> float:
        records = (store.record(cast(RunSpec, entry.spec)) for entry in tried[learning_rate])
        return sum((record and record["tune_bpb"]) or math.inf for record in records)

    best = min(tried, key=total)
    return best if math.isfinite(total(best)) else otherwise, [entry for runs in tried.values() for entry in runs]
