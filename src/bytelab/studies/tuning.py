"""Tells the reader how a design's learning rates were chosen."""

import numpy as np

from bytelab.studies.findings import Findings, Result, runs_table
from bytelab.studies.labels import COMPARED, Role
from bytelab.studies.wording import counted, listed


def add_tuning(findings: Findings, results: list[Result]) -> None:
    runs = runs_table(results)
    arms = runs[runs.role.isin(COMPARED)].dropna(subset="learning_rate")
    if len(given := arms[arms.tuned_by.isna()]):
        whose = "the learning rates" if len(given) == len(arms) else f"the learning rate of {listed(given.arm)}"
        findings.details.append(f"The config gives {whose}, which these runs did not tune.")
    tried, kept = runs[(runs.role == Role.SWEEP) & ~runs.is_untuned], []
    if len(tried := tried.assign(learning_rate=tried.get("learning_rate_reached", tried.learning_rate))):
        blocks = [run.tuned_by.removeprefix(run.arm).strip("@") for run in tried.itertuples()]
        columns = ["arm", "block", "learning_rate", "seed", "status", "tune_bpb"]
        findings.tables["sweep"] = tried.assign(block=blocks)[columns]
    for sweep, rows in tried.groupby("tuned_by", sort=False):
        rates = rows.learning_rate
        if rows.tune_bpb.isna().all() or (own := rows.tune_bpb.fillna(np.inf).groupby(rates).mean()).empty:
            continue
        if own.argmin() in (0, len(own) - 1):
            findings.notes.append(
                f"The best learning rate for {sweep} is at the edge of the sweep. Widen `sweep.rates`."
            )
        if "rate_source" in rows and rows.rate_source.iloc[0] == "checked":
            kept.append(own.idxmin() == rates.iloc[1])  # a search tries its start second
    if kept:
        findings.details.append(
            f"Learning rates were carried up the ladder, and tuned again on the rung below the top. There the carried "
            f"rate was the best in {sum(kept)} of {counted(len(kept), 'case')}, and the top rung starts from the best."
        )
