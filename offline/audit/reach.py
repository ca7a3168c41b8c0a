"""Who read on which days, and how many authors each feed reached and how evenly."""

import math

import numpy as np
import pyarrow as pa

from offline.audit.settings import activity_of
from offline.audit.shards import Shards
from offline.output import Output
from replay.readers.database import literal

_DATE = "DATE '1970-01-01' + day::INT"


def store_attendance(output: Output, shards: Shards) -> None:
    """`viewer_days`, and for each viewer of each feed its first and last day."""
    for query in shards.queries:
        output.add(
            "work.attendance",
            f"""SELECT {_DATE} AS day, feed, viewer, viewer_key, count(*) AS impressions
            FROM ({query}) GROUP BY ALL""",
        )
    output.add("viewer_days", "SELECT * EXCLUDE (viewer_key) FROM work.attendance ORDER BY ALL")
    output.add(
        "work.spans",
        f"""SELECT feed, feed || {literal(activity_of(""))} AS activity, viewer, viewer_key,
            min(day) AS first_day, max(day) AS last_day, count(*) AS days,
            sum(impressions) AS impressions
        FROM work.attendance GROUP BY ALL""",
    )
    output.add(
        "feeds",
        """SELECT feed, count(*) AS viewers, sum(impressions)::BIGINT AS impressions,
            min(first_day) AS first_day, max(last_day) AS last_day,
            sum(days)::BIGINT AS viewer_days,
            sum(last_day - first_day + 1 - days)::BIGINT AS missing_days
        FROM work.spans GROUP BY ALL ORDER BY feed""",
    )


def store_reach(output: Output, shards: Shards) -> None:
    # A bit for each of 64 days: a row for each author and day would be nearly one an impression.
    output.add(
        "work.author_days",
        f"""SELECT feed, author_key, day >> 6 AS stretch, min(day) AS first, count(*) AS times,
            bit_or(1::UBIGINT << (day & 63)::UBIGINT) AS days
        FROM ({shards.everything}) GROUP BY ALL""",
    )
    output.add(
        "work.authors",
        """SELECT feed, author_key, min(first) AS day, sum(times)::BIGINT AS times
        FROM work.author_days GROUP BY ALL""",
    )
    output.add(
        "reach",
        f"""WITH seen AS (
            SELECT feed, 64 * stretch + bit AS day FROM work.author_days, range(64) AS bits(bit)
            WHERE (days >> bit::UBIGINT) & 1 = 1
        )
        SELECT day, feed, viewers, impressions, authors, coalesce(new, 0) AS new_authors
        FROM (
            SELECT day, feed, count(*) AS viewers, sum(impressions)::BIGINT AS impressions
            FROM viewer_days GROUP BY ALL
        )
        JOIN (SELECT {_DATE} AS day, feed, count(*) AS authors FROM seen GROUP BY ALL)
            USING (day, feed)
        LEFT JOIN (SELECT {_DATE} AS day, feed, count(*) AS new FROM work.authors GROUP BY ALL)
            USING (day, feed)
        ORDER BY ALL""",
    )
    by_feed = output.fetch(
        """SELECT feed, list(times ORDER BY times) AS times, list(n ORDER BY times) AS authors
        FROM (SELECT feed, times, count(*) AS n FROM work.authors GROUP BY ALL)
        GROUP BY feed ORDER BY feed"""
    )
    rows = [
        {"feed": row["feed"], **_concentration(np.repeat(row["times"], row["authors"]))}
        for row in by_feed.to_pylist()
    ]
    output.store("concentration", pa.Table.from_pylist(rows))


def _concentration(ascending: np.ndarray) -> dict[str, float]:
    authors, total = len(ascending), int(ascending.sum())
    weights = 2.0 * np.arange(1, authors + 1) - authors - 1
    return {
        "authors": authors,
        "gini": float((weights * ascending).sum()) / (authors * total),
        "top_1_share": int(ascending[-math.ceil(authors / 100) :].sum()) / total,
        "top_10_share": int(ascending[-math.ceil(authors / 10) :].sum()) / total,
    }
