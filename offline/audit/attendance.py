"""Who read which feed on which days."""

from offline.audit.days import DATE_OF_DAY
from offline.audit.settings import activity_of
from offline.audit.shards import Shards
from offline.output import Output
from replay.readers.database import literal


def store_attendance(output: Output, shards: Shards) -> None:
    """`viewer_days`, and for each viewer of each feed its first and last day."""
    for query in shards.queries:
        output.add(
            "work.attendance",
            f"""SELECT {DATE_OF_DAY} AS day, feed, viewer, viewer_key, count(*) AS impressions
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
