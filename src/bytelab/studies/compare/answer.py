"""The comparison's findings in words."""

from bytelab.plot.measures import columns_between
from bytelab.studies.evaluating import LOSS
from bytelab.studies.findings import Findings
from bytelab.studies.wording import loss_sentence

MAX_SENTENCES = 4


def answer(findings: Findings) -> list[str]:
    """The arms with the least loss first."""
    if not len(effects := findings.tables["effects"]):
        return []
    rows = effects[(effects.measure == LOSS) & effects.estimate.notna()].sort_values("estimate", kind="stable")
    keys, sentences = columns_between(findings.tables["arms"], "arm", "bpb"), []
    for _, row in rows.head(MAX_SENTENCES).iterrows():
        at = ", ".join(f"{key} {row[key]}" for key in keys)
        sentences.append(loss_sentence(f"{f'At {at}, the' if at else 'The'} arm “{row.arm}”", f"“{row.baseline}”", row))
    return sentences + [f"The other {len(rows) - MAX_SENTENCES} comparisons are below."] * (len(rows) > MAX_SENTENCES)
