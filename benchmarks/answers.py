"""What every system must agree on before its time counts."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np

from monitors.arrays import Floats

_TOLERANCE = 1e-9


class Answer(NamedTuple):
    blocal: float
    gini: float
    illusion_viewers: float


Answers = dict[tuple[int, str], Answer]
"""By the window's end and the feed."""


def from_rows(rows: Iterable[Mapping[str, Any]]) -> Answers:
    """From windows as feedskew publishes them."""
    return {
        (int(datetime.fromisoformat(row["window_end"]).timestamp()) * 1000, row["feed"]): Answer(
            *(float(row[column]) for column in Answer._fields)
        )
        for row in rows
    }


def from_sums(lines: Iterable[str], prevalence: float) -> Answers:
    """From a peer's lines, each of a share of the viewers.

    A line has the window's end, the feed, the viewers, the labelled ones, the sums of their author
    shares and Ginis, and how many are under the illusion.
    """
    totals: dict[tuple[int, str], Floats] = defaultdict(lambda: np.zeros(5))
    for line in lines:
        end_ms, feed, *sums = line.split(",")
        totals[int(end_ms), feed] += [*map(float, sums)]
    return {
        key: Answer(shares / labelled - prevalence, ginis / viewers, illusions)
        for key, (viewers, labelled, shares, ginis, illusions) in totals.items()
    }


def require_same(system: str, found: Answers, expected: Answers) -> None:
    if odd := found.keys() ^ expected.keys():
        raise RuntimeError(f"Only one of {system} and monitor has the window {min(odd)}.")
    for key, answer in expected.items():
        pairs = zip(found[key], answer, strict=True)
        if not all(math.isclose(*pair, rel_tol=0, abs_tol=_TOLERANCE) for pair in pairs):
            raise RuntimeError(f"For {key}, {system} has {found[key]} and monitor {answer}.")
