"""Whether a change to a trained model paid: when it wins its loss back, what it forgets, and the tokens it saves."""

from typing import cast

import numpy as np
import pandas as pd

from bytelab.config.records import MeasureRecord, RunRecord
from bytelab.stats.effects import mean_effect
from bytelab.stats.rounding import rounded
from bytelab.studies.compare.settings import Settings
from bytelab.studies.evaluating import LOSS
from bytelab.studies.findings import Findings, Result, built
from bytelab.studies.labels import Role
from bytelab.studies.measured import by_point, measure_rows
from bytelab.studies.planning import point_name
from bytelab.studies.tables import curves_table
from bytelab.studies.wording import listed

MAX_SENTENCES = 4


def _from_when(curve: pd.DataFrame, level: np.ndarray | float) -> float:
    """The bytes read at the first point from which the loss stays at or under that level."""
    is_under = (curve.bpb <= level)[::-1].cummin()
    return curve.bytes[is_under].min()


def _payback(curves: pd.DataFrame, runs: pd.DataFrame, keys: list[str], baseline: str) -> pd.DataFrame:
    rows = []
    for point, at_point in by_point(curves, keys):
        means = {arm: own.groupby("step")[["bytes", "bpb"]].mean() for arm, own in at_point.groupby("arm", sort=False)}
        for arm, curve in means.items():
            own, rival = runs[runs.id.isin(at_point.id[at_point.arm == arm])], means.get(baseline, curve)
            rate, before = own.compression_reached.mean(), at_point.before[at_point.arm == arm].iloc[0]
            # Arms spend the same, so they are compared at the same share of their runs.
            level = np.interp(curve.index / max(1, curve.index[-1]), rival.index / max(1, rival.index[-1]), rival.bpb)
            rows.append({
                "arm": arm, **point, "bytes_per_token": rate, "tokens_saved": 1 - own.rate_before.mean() / rate,
                "before": before, "at_the_start": curve.bpb.iloc[0], "at_the_end": curve.bpb.iloc[-1],
                "bytes": curve.bytes.iloc[-1], "won_back_after_bytes": _from_when(curve, before + 1e-6),
                "beats_baseline_after_bytes": np.nan if rival is curve else _from_when(curve, level),
            })  # fmt: skip
    return pd.DataFrame(rows)


def _changes(every: pd.DataFrame, runs: pd.DataFrame, before: list[Result], keys: list[str]) -> pd.DataFrame:
    """Each measure after training, less the same of the model as it was."""
    known = {
        (each.id, LOSS): cast(RunRecord, each.record)["bpb"] for each in before if each.kind == "run" and each.record
    }
    known |= {(row["run"], row["measure"]): row["value"] for row in measure_rows(before).to_dict("records")}
    every, rows = every[every.run.isin(runs.id)], []
    origins = dict(zip(runs.id, runs.origin_id, strict=True))
    for point, own in by_point(every, ["arm", *keys, "measure"]):
        if pd.notna(value := known.get((origins[own.run.iloc[0]], point["measure"]))):
            change = mean_effect(own.value - value).columns("change")
            rows.append(point | {"before": value, "after": own.value.mean()} | change)
    return pd.DataFrame(rows)


def _sentence(row: pd.Series, changes: pd.DataFrame, keys: list[str], baseline: str, corpora: list[str]) -> str:
    name = point_name(row.arm, **row[keys])
    own = changes[(changes[["arm", *keys]] == row[["arm", *keys]]).all(axis=1) & changes.measure.isin(corpora)]
    others = listed(f"{each.change:+.3f} on {each.measure}" for each in own.itertuples())
    forgotten = f" Its loss on other text has changed by {others}." if others else ""
    losses = f"from {row.at_the_start:.3f} to {row.at_the_end:.3f} bits per byte"
    course = f"goes {losses} of tuning text in {rounded(row.bytes)}B"
    if abs(row.tokens_saved) < 1e-9:
        return f"“{name}” {course}.{forgotten}"

    def when(read: float, does: str, does_not: str) -> str:
        return does_not if pd.isna(read) else f"{does} after {rounded(read)}B" if read else f"{does} from the start"

    level = f"the {row.before:.3f} that the model had"
    outcomes = [when(row.won_back_after_bytes, f"wins back {level}", f"does not win back {level}")]
    if row.arm != baseline:
        outcomes.append(when(row.beats_baseline_after_bytes, f"passes “{baseline}”", f"stays behind “{baseline}”"))
    tokens = f"{abs(row.tokens_saved):.0%} {'fewer' if row.tokens_saved > 0 else 'more'} tokens"
    return f"“{name}” needs {tokens}, and {course}. It {listed(outcomes)}.{forgotten}"


def add_payback(
    findings: Findings,
    results: list[Result],
    before: list[Result],
    runs: pd.DataFrame,
    every: pd.DataFrame,
    settings: Settings,
) -> None:
    """`before` are the models that the `runs` start from, with their measures. `every` has the runs' own."""
    records = {each.id: cast(RunRecord, each.record) for each in before if each.kind == "run" and each.record}
    origins = {key: each for key, each in records.items() if each["status"] == "done"}
    runs, keys = runs.rename(columns={"before": "origin_id"}), list(settings.grid)
    if not origins or not len(runs := runs[runs.origin_id.isin(list(origins)) & (runs.status == "done")]):
        return
    runs = runs.assign(
        before=[origins[each]["curve"][0]["bpb"] for each in runs.origin_id],
        rate_before=[origins[each]["test_compression"] for each in runs.origin_id],
    )
    curves = curves_table(results, runs, ["id", "arm", *keys, "seed", "before"]).astype({"bpb": float})
    payback, changes = _payback(curves, runs, keys, settings.baseline_arm), _changes(every, runs, before, keys)
    names = [point_name(each["arm"], **{key: each[key] for key in keys}) for each in curves.to_dict("records")]
    findings.tables |= {
        "payback": payback,
        "since_before": changes,
        "loss_by_bytes": curves.assign(arm=names)[["arm", "seed", "step", "bytes", "flops", "bpb", "before"]],
    }
    findings.shown = {
        "payback": "Each arm's curve on a sample of the tuning text, in bits per byte. `before` is the model as it "
        "came. An arm has won that back, or beats the baseline, from the first point after which it stays as low.",
        "since_before": "Each measure of the model as it came and after training, with the change's 95% interval over "
        "seeds. On another corpus, a rise in the loss is what was forgotten.",
    } | findings.shown
    rows = (row for _, row in payback.head(MAX_SENTENCES).iterrows())
    findings.answer += [_sentence(row, changes, keys, settings.baseline_arm, settings.evaluate.corpora) for row in rows]


def add_published(findings: Findings, results: list[Result]) -> None:
    """The losses of models that were trained elsewhere, and what a reader must know of those."""
    rows = [
        (labels.origin, labels.corpus, record["values"][""])
        for labels, record in built(results, Role.YARDSTICK, MeasureRecord)
    ]
    findings.tables["published"] = pd.DataFrame(rows, columns=["model", "corpus", "bpb"])
    findings.shown["published"] = "Published models on the same test text and context, with each passage on its own."
    if names := listed(each.labels.origin for each in results if each.labels.origin):
        findings.notes.append(f"{names} learned from other text, and may have seen the test text there.")
