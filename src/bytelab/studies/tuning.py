"""Tells the reader how a design's learning rates were chosen."""

from bytelab.stats.rounding import counted
from bytelab.studies.findings import Findings, Result, runs_table
from bytelab.studies.labels import COMPARED, Role
from bytelab.studies.wording import listed


def add_tuning(findings: Findings, results: list[Result]) -> None:
    runs = runs_table(results)
    runs["learning_rate"] = runs.get("learning_rate_reached", runs.learning_rate)  # where a grid has that key
    runs["rate_source"] = runs.get("rate_source")
    arms = runs[runs.role.isin(COMPARED)].dropna(subset="learning_rate")
    if len(given := arms[arms.tuned_by.isna()]):
        whose = "the learning rates" if len(given) == len(arms) else f"the learning rate of {listed(given.arm)}"
        findings.details.append(f"The config gives {whose}, which these runs did not tune.")
    tried = runs[(runs.role == Role.SWEEP) & ~runs.is_untuned]
    if tried.empty:
        return
    chosen = arms[arms.rate_source != "carried"].groupby("tuned_by").learning_rate.first()
    blocks = [run.tuned_by.removeprefix(run.arm).strip("@") for run in tried.itertuples()]
    tried = tried.assign(block=blocks, chosen_rate=tried.tuned_by.map(chosen))
    findings.tables["sweep"] = tried[["arm", "block", "learning_rate", "seed", "status", "tune_bpb", "chosen_rate"]]
    kept = []
    for sweep, rows in tried.dropna(subset="chosen_rate").groupby("tuned_by", sort=False):
        rates = rows.learning_rate
        if chosen[sweep] in (rates.min(), rates.max()):
            findings.notes.append(
                f"The best learning rate for {sweep} is at the edge of the sweep. Widen `sweep.rates`."
            )
        if rows.rate_source.iloc[0] == "checked":
            kept.append(chosen[sweep] == rates.iloc[1])  # a search tries its start second
    if kept:
        findings.details.append(
            f"Learning rates were carried up the ladder, and tuned again on the rung below the top. There the carried "
            f"rate was the best in {sum(kept)} of {counted(len(kept), 'case')}, and the top rung starts from the best."
        )
