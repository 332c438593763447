"""The simulation's findings in words. They rest on paid losses, which are true code lengths."""

from typing import Any

from bytelab.stats.rounding import with_interval
from bytelab.studies.findings import Findings
from bytelab.studies.simulation.arms import ANCHOR
from bytelab.studies.wording import effect_sentence, is_shown, listed, obstacle, quoted, tally

MAX_UNDECIDED = 2  # effects that are told with the reason why they get no verdict


def _largest(rows: list[Any], lead: str, also: str, factor: int) -> list[tuple[float, str]]:
    """The largest of these effects with its interval, and the others by name."""
    if not rows:
        return []
    first, *others = rows
    rest = f" {also} {listed(f'“{row.change}”' for row in others)}." if others else ""
    return [(abs(first.estimate), f"{lead} “{first.change}”: {quoted(first, 'bits per byte', factor)}.{rest}")]


def answer(findings: Findings) -> list[str]:
    """What is shown comes first, from the largest effect down."""
    if not len(summary := findings.tables["summary"]):
        return []
    subword, byte = "A subword model", "a byte model with the same compute in its transformer blocks"
    arms = summary[(summary.arm != ANCHOR) & ~summary.is_placebo].sort_values("estimate", key=abs, ascending=False)
    shown = [row for row in arms.itertuples() if is_shown(row)]
    gains, losses = ([row for row in shown if sign * row.estimate > 0] for sign in (-1, 1))
    sized = [
        *(
            (abs(row.estimate) * is_shown(row), effect_sentence(subword, byte, row))
            for row in summary[summary.arm == ANCHOR].itertuples()
        ),
        *_largest(gains, "The byte model gains most from", "It also gains from", -1),
        *_largest(losses, "The byte model's loss rises most with", "It also rises with", 1),
    ]
    sentences = [sentence for _, sentence in sorted(sized, reverse=True)]
    if len(arms) and not gains and not arms.shortfall.any():
        sentences.append("None of the changes in the figure is shown to lower the byte model's loss.")
    undecided = [row for row in arms.itertuples() if row.low * row.high > 0 and obstacle(row)]
    sentences += [effect_sentence(f"“{row.change}”", "the byte model", row) for row in undecided[:MAX_UNDECIDED]]
    if others := [f"“{row.change}” at {with_interval(row)}" for row in undecided[MAX_UNDECIDED:]]:
        sentences.append(f"Nor is there a verdict on {listed(others)}.")
    return sentences + tally(findings.claims)
