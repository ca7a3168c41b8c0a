"""What an audit is asked, and what it is given."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import pyarrow as pa

from monitors.errors import FeedskewError
from monitors.rows import Rows
from monitors.study import Study
from offline.audit.days import Days
from offline.options import require_count
from replay.readers.history import Arrivals

_ACTIVITY_SUFFIX = " (activity baseline)"


@dataclass(frozen=True, kw_only=True)
class AuditSettings:
    by: str | None = None
    baseline: str | None = None
    in_network: bool = False
    depth: int | None = None
    interval: str = "t"
    name_viewers: bool = False
    seed: int = 0

    def __post_init__(self) -> None:
        if self.interval not in ("t", "bootstrap"):
            raise FeedskewError(f"--interval is t or bootstrap, not {self.interval!r}.")
        if self.depth is not None:
            require_count("depth", self.depth, 2)
        require_count("seed", self.seed, 0)


@dataclass(frozen=True, kw_only=True)
class Evidence:
    study: Study
    days: Days
    impressions: Iterator[tuple[Rows, Arrivals]]
    rows: int
    """How many impressions there are."""
    by_impression: str | None
    """The column of the impressions that names the segment, if one does."""
    by_viewer: pa.Table | None
    """Or each viewer and its segment."""
    posts: Iterator[pa.RecordBatch] | None
    explained: Callable[[str], str]
    """Adds advice to a complaint that the labels match nothing."""
    notes: Callable[[], list[str]]
    """Once all is read, what there is to say of how."""


def activity_of(feed: str) -> str:
    """The name under which a feed's activity baseline stands beside the feeds."""
    return feed + _ACTIVITY_SUFFIX
