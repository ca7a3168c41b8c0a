"""The activity baseline: the impressions of viewers who saw all that their follows posted."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from monitors.ids import NO_ID, id_keys
from monitors.study import Study
from offline.audit.days import Days
from offline.audit.settings import activity_of
from offline.audit.shards import label_columns, shard_rows
from offline.audit.viewers import Grouping
from offline.output import Output
from replay.readers.database import BATCH_ROWS, literal

_POSTS_ON_DAYS_READ = """
SELECT *, time AS arrival, NULL::VARCHAR AS position FROM (
    SELECT viewer, viewer_key, feed || {suffix} AS feed, day - DATE '1970-01-01' AS day
    FROM work.attendance SEMI JOIN (FROM work.parts WHERE part = {part}) USING (viewer_key)
)
JOIN work.follows USING (viewer_key) JOIN work.posts USING (poster_key, day)
WHERE author_key != viewer_key
"""


def activity_baseline(
    output: Output, study: Study, days: Days, posts: Iterator[pa.RecordBatch]
) -> Grouping:
    """Each feed has its own, over the days on which each of its viewers read it."""
    viewers = np.asarray(output.fetch("SELECT DISTINCT viewer_key FROM work.spans")[0])
    for some in np.array_split(viewers, len(study.follows) // (32 * BATCH_ROWS) + 1):
        follows = dict(zip(("viewer_key", "poster_key"), study.follows.of(some), strict=True))
        output.store("work.follows", pa.table(follows))
    done = 0
    for batch in posts:
        output.store("work.posts", _encoded(batch, done, study, days))
        done += len(batch)
    output.add(
        "work.parts",
        f"""SELECT viewer_key,
            sum(posts) OVER (ORDER BY viewer_key) // {shard_rows(len(study.traits))} AS part
        FROM (
            SELECT viewer_key, sum(posts) AS posts FROM work.follows
            JOIN (SELECT poster_key, count(*) AS posts FROM work.posts GROUP BY ALL)
                USING (poster_key) GROUP BY ALL
        )""",
    )
    queries = [
        _POSTS_ON_DAYS_READ.format(suffix=literal(activity_of("")), part=part)
        for part in output.fetch("SELECT DISTINCT part::INT FROM work.parts")[0].to_pylist()
    ]
    return Grouping("activity_", queries)


def _encoded(posts: pa.RecordBatch, done: int, study: Study, days: Days) -> pa.Table:
    time_ms, posters = np.asarray(posts["time"].view(pa.int64())), id_keys(posts["author"])
    authors = posters
    if study.settings.credit == "author":
        originals = id_keys(posts["repost_of"])
        authors = np.where(originals == NO_ID, posters, originals)
    labels = np.zeros((len(posts), 1), np.uint8)
    if study.accounts:
        labels = study.accounts.labels[study.accounts.numbers(authors)]
    columns = {
        "time": days.engine_time(time_ms),
        "seen_at": time_ms,
        "day": days.of(time_ms),
        "place": np.arange(done, done + len(posts)),
        "poster_key": posters,
        "author_key": authors,
    }
    return pa.table(columns | label_columns(labels))
