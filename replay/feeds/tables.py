"""Generated feeds, labels and follows as the tables that the monitor reads."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from monitors.measures import TIME
from replay.feeds.graph import Graph
from replay.rankers.batches import POSITIVE, UNLABELLED, Feeds, Labels, Sessions

_FOLLOWS_AT_ONCE = 1 << 20


def impression_batch(
    feed: str, ids: pa.StringArray, sessions: Sessions, feeds: Feeds
) -> pa.RecordBatch:
    """What the sessions showed, under the name `feed`. `ids` are by account."""
    rows = len(feeds.picks)
    return pa.record_batch(
        {
            "time": pa.array(sessions.time_ms.repeat(feeds.sizes), TIME),
            "viewer": ids.take(sessions.viewer.repeat(feeds.sizes)),
            "author": ids.take(sessions.posts.author[sessions.post[feeds.picks]]),
            "feed": pa.repeat(feed, rows),
            "via": pa.nulls(rows, pa.string()),
            "promoted": pa.nulls(rows, pa.bool_()),
            "position": (feeds.position + 1).astype(np.int32),
        }
    )


def in_time_order(batches: Iterable[pa.RecordBatch]) -> pa.RecordBatch:
    """Joins the feeds of one stretch of time. Each page stays together and in order."""
    return pa.concat_batches([*batches]).sort_by("time")


def label_cells(labels: Labels) -> pa.BooleanArray:
    """True, false, or null for an unlabelled account."""
    return pa.array(labels == POSITIVE, mask=labels == UNLABELLED)


def numbered_ids(prefix: str, count: int) -> pa.StringArray:
    return pc.binary_join_element_wise(prefix, pa.array(np.arange(count)).cast(pa.string()), "")


def follow_batches(graph: Graph, ids: pa.StringArray) -> Iterator[pa.RecordBatch]:
    pairs = pa.table({"follower": graph.follower, "followed": graph.followed})
    for batch in pairs.to_batches(_FOLLOWS_AT_ONCE):
        yield pa.record_batch([ids.take(column) for column in batch.columns], batch.schema.names)
