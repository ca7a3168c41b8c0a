"""Bounds the number of feeds, so that ids sent as feed names cannot swamp a pipeline."""

from collections import defaultdict

import numpy as np
import pyarrow as pa

from monitors.arrays import Ints
from monitors.outcomes import Outcome
from monitors.rows import Rows

MAX_FEEDS = 5_000


class FeedLimit:
    """The first feeds of each step get in.

    A limit by window would depend on records that a new owner does not read again.
    """

    def __init__(self) -> None:
        self._admitted: dict[int, set[str]] = defaultdict(set)

    def apply(self, rows: Rows, steps: Ints) -> None:
        names = rows.pages.feed.dictionary.to_pylist()
        pairs = steps * len(names) + np.asarray(rows.pages.feed.indices)
        refused, counted = [], pairs[rows.counted_pages]
        # Arrow lists distinct values in the order in which they first appear.
        for pair in pa.array(counted[np.diff(counted, prepend=-1) != 0]).unique().to_pylist():
            step, feed = divmod(pair, len(names))
            if len(self._admitted[step]) < MAX_FEEDS:
                self._admitted[step].add(names[feed])
            elif names[feed] not in self._admitted[step]:
                refused.append(pair)
        if refused:
            is_refused = rows.pages.by_row(np.isin(pairs, refused))
            rows.outcome[is_refused & rows.counted] = Outcome.TOO_MANY_FEEDS

    def forget(self, last_step: int) -> None:
        for step in [step for step in self._admitted if step <= last_step]:
            del self._admitted[step]
