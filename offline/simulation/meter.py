"""The measures of each tick. Blocal and the Gini come from the monitor's engine."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from monitors.engine import Engine
from monitors.settings import Settings
from monitors.study import Study
from monitors.traits import Trait
from monitors.windows import Windows
from replay.feeds.simulation import WINDOW_TICKS, Tick
from replay.feeds.world import START_MS, TICK_MS

LABEL_COLUMN = "positive"
TRAIT = f"{LABEL_COLUMN}=true"
MEASURES = (
    *("blocal", "author_gini", "pairs_seen", "mean_likes", "precision_10", "precision_30"),
    "abs_blocal",
)

_WINDOWS = Windows(WINDOW_TICKS * TICK_MS, WINDOW_TICKS * TICK_MS, 0)
_EVERYONE = "\0"


class Meter:
    def __init__(self, prevalence: float, followed_accounts: int) -> None:
        self._study = Study(Settings(_WINDOWS, (Trait.parse(TRAIT),), (prevalence,)))
        self._followed_accounts = followed_accounts
        self._ticks = self._likes = 0

    def measure(self, tick: Tick, impressions: pa.RecordBatch) -> dict[str, float | None]:
        """Takes each tick in turn, with its impressions, which carry their labels."""
        if self._ticks % WINDOW_TICKS == 0:
            closed = _WINDOWS.first_after(START_MS + self._ticks * TICK_MS) - 1
            self._viewers = Engine(self._study, closed)
            self._audience = Engine(Study(Settings(_WINDOWS)), closed)
        self._ticks += 1
        self._likes += int(tick.feedback.engaged.sum())
        # One viewer who sees each new pair's author has seen each as often as it has viewers.
        pairs = impressions.filter(tick.is_new_pair)
        pairs = pairs.set_column(1, "viewer", pa.repeat(_EVERYONE, len(pairs)))
        viewers, audience = _after(self._viewers, impressions), _after(self._audience, pairs)
        return {
            "blocal": pc.mean(viewers["blocal"]).as_py(),
            "author_gini": pc.mean(audience["gini"]).as_py(),
            "pairs_seen": pc.sum(audience["impressions"], min_count=0).as_py(),
            "mean_likes": self._likes / self._followed_accounts,
            "precision_10": _precision(tick, 10),
            "precision_30": _precision(tick, 30),
            "abs_blocal": pc.mean(pc.abs(viewers["blocal"])).as_py(),
        }


def _after(engine: Engine, impressions: pa.RecordBatch) -> pa.Table:
    if len(impressions):
        rows = engine.study.encode(impressions)
        engine.add(rows, _WINDOWS.first_after(rows.pages.time_ms))
    return engine.viewers()


def _precision(tick: Tick, depth: int) -> float | None:
    """The mean, over sessions with a post, of the share liked among the first `depth`."""
    shown = np.minimum(tick.feeds.sizes, depth)
    if not shown.any():
        return None
    liked = tick.feedback.engaged & (tick.feeds.position < depth)
    return float((1 / shown.repeat(tick.feeds.sizes)[liked]).sum() / np.count_nonzero(shown))
