"""How many of a feed's viewers each side of a trait reached, beside a baseline's."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import pyarrow as pa

from offline.audit.samples import Group, Means
from offline.audit.settings import activity_of
from offline.statistics import Sample, difference
from offline.statistics.levels import cannot_tell
from offline.tables import REAL, TEXT, table_of

_COLUMNS = (
    dict.fromkeys(("trait", "side", "feed", "baseline"), TEXT)
    | dict.fromkeys(("reached", "baseline_reached", "amplification"), REAL)
    | dict.fromkeys(("daily", "baseline_daily", "daily_amplification", "low", "high"), REAL)
    | {"reason": TEXT}
)


def amplification(
    trait: str, means: Mapping[Group, Means], feeds: Sequence[str], baseline: str | None
) -> pa.Table:
    """Over a long audit nearly everyone is reached once, so reach in a window is given too."""
    rows = []
    for feed in feeds:
        other = baseline or activity_of(feed)
        if other == feed or Group(other) not in means:
            continue
        for side in ("positive", "negative"):
            a, b = (means[Group(name)].sample(f"{side}_reach") for name in (feed, other))
            ever, baseline_ever = float((a.values > 0).mean()), float((b.values > 0).mean())
            overall = ever, baseline_ever, ever / baseline_ever if baseline_ever else None
            rows.append((trait, side, feed, other, *overall, a.mean, b.mean, *_ratio(a, b)))
    return table_of(rows, _COLUMNS)


def _ratio(a: Sample, b: Sample) -> tuple[Any, ...]:
    """The error of a ratio's logarithm is that of the difference in relative values."""
    ratio = a.mean / b.mean if b.mean else None
    if not ratio:
        return ratio, None, None, cannot_tell("this side reached nobody in one of the two")
    gap = difference(replace(a, values=a.values / a.mean), replace(b, values=b.values / b.mean))
    if gap.high is None:
        return ratio, None, None, gap.test
    return ratio, ratio * math.exp(-gap.high), ratio * math.exp(gap.high), None
