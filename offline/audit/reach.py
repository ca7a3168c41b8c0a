"""How many authors each feed reached, and how evenly."""

import math

import numpy as np
import pyarrow as pa

from offline.audit.days import DATE_OF_DAY
from offline.audit.shards import Shards
from offline.audit.splitting import split
from offline.output import Output, stream
from replay.readers.ahead import read_ahead


def store_reach(output: Output, shards: Shards) -> None:
    for query in _by_author(output, shards):
        # A bit for each of 64 days: a row for each author and day would be nearly as many rows.
        output.add(
            "work.author_days",
            f"""SELECT feed, day >> 6 AS stretch, bit_or(1::UBIGINT << (day & 63)::UBIGINT) AS days
            FROM ({query}) GROUP BY feed, author_key, stretch""",
        )
        output.add(
            "work.authors",
            f"""SELECT feed, min(day) AS day, count(*) AS times
            FROM ({query}) GROUP BY feed, author_key""",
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
        JOIN (SELECT {DATE_OF_DAY} AS day, feed, count(*) AS authors FROM seen GROUP BY ALL)
            USING (day, feed)
        LEFT JOIN (
            SELECT {DATE_OF_DAY} AS day, feed, count(*) AS new FROM work.authors GROUP BY ALL
        ) USING (day, feed)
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


def _by_author(output: Output, shards: Shards) -> list[str]:
    """Grouping millions of authors at once runs DuckDB out of memory, though it may spill."""
    if len(shards.queries) == 1:
        return shards.queries
    queries = (f"SELECT feed, author_key, day FROM ({query})" for query in shards.queries)
    batches = (batch for query in queries for batch in stream(output.database, query))
    return split(read_ahead(batches), "author_key", len(shards.queries), output.scratch)


def _concentration(ascending: np.ndarray) -> dict[str, float]:
    authors, total = len(ascending), int(ascending.sum())
    weights = 2.0 * np.arange(1, authors + 1) - authors - 1
    return {
        "authors": authors,
        "gini": float((weights * ascending).sum()) / (authors * total),
        "top_1_share": int(ascending[-math.ceil(authors / 100) :].sum()) / total,
        "top_10_share": int(ascending[-math.ceil(authors / 10) :].sum()) / total,
    }
