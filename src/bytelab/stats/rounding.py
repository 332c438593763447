"""Numbers as people read them: an estimate keeps only the digits that its interval supports."""

import math

from bytelab.stats.claims import Estimate


def rounded(value: float) -> str:
    """Two digits and a prefix: 55k, 1.7B."""
    if math.isnan(value):
        return "?"
    for size, prefix in ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k")):
        if value >= size:
            return f"{float(f'{value / size:.2g}'):g}{prefix}"
    return f"{value:.0f}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def plain(value: float) -> str:
    """A number without an interval, to four digits."""
    if not math.isfinite(value):
        return "–"
    is_whole = (float(value).is_integer() or abs(value) >= 1e4) and abs(value) < 1e9
    return (f"{value:,.0f}" if is_whole else f"{value:.4g}").replace("e+", "e").replace("-", "−")


def decimals(found: Estimate) -> int | None:
    """The interval's half-width keeps one digit, or two if the first is below 3. No end is rounded to zero."""
    if not 0 < (half := (found.high - found.low) / 2) < math.inf:
        return None
    places = -math.floor(math.log10(half / 3))
    ends = [-math.floor(math.log10(abs(end))) for end in (found.low, found.high) if end and not round(end, places)]
    return min(max([places, *ends]), places + 3)


def to_decimals(value: float, places: int | None) -> str:
    if places is None or not math.isfinite(value) or abs(value) >= 1e9 or places > 8:
        return plain(value)
    return f"{round(value, places) + 0:,.{max(0, places)}f}".replace("-", "−")


def bounds(found: Estimate) -> str:
    """Such as "−0.46 to −0.44", or nothing if there is no interval."""
    if found.low == found.high or (math.isnan(found.low) and math.isnan(found.high)):
        return ""
    places = decimals(found)
    return " to ".join("?" if math.isnan(end) else to_decimals(end, places) for end in (found.low, found.high))


def with_interval(found: Estimate, unit: str = "", label: str = "") -> str:
    """Such as "−0.45 bits per byte (95% interval −0.46 to −0.44)"."""
    ends = bounds(found)
    parts = [to_decimals(found.estimate, decimals(found)), unit, ends and f"({label} {ends})".replace("( ", "(")]
    return " ".join(filter(None, parts))
