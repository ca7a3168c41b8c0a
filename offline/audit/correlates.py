"""Whether a feed's daily series move with how much the accounts that its viewers follow post."""

import numpy as np
import pyarrow as pa

from monitors.study import Study
from monitors.traits import NEGATIVE, POSITIVE
from offline.audit.days import DATE_OF_DAY, Days
from offline.output import Output
from offline.statistics.correlations import correlation
from offline.tables import COUNT, REAL, TEXT, groups, table_of

_SERIES = ("blocal", "impression_share", "illusion_share", "gini", "gini_follows")
_COLUMNS = (
    dict.fromkeys(("trait", "feed", "measure", "side"), TEXT)
    | {"days": COUNT}
    | {"r": REAL, "low": REAL, "high": REAL, "reason": TEXT}
)


def store_correlates(output: Output, study: Study, days: Days, windows: pa.Table) -> None:
    """Posts count whoever read that day, or absences would move both series together."""
    output.store("work.series", windows.append_column("day", days.last_in(windows["window_end"])))
    for index, trait in enumerate(study.traits):
        output.add(
            "follow_posts",
            f"""SELECT $1 AS trait, feed, {DATE_OF_DAY} AS day,
                count(*) FILTER (label_{index} = {POSITIVE}) AS positive,
                count(*) FILTER (label_{index} = {NEGATIVE}) AS negative
            FROM (
                SELECT DISTINCT feed, poster_key
                FROM work.spans JOIN work.follows USING (viewer_key)
            ) JOIN work.posts USING (poster_key) GROUP BY ALL ORDER BY ALL""",
            values=[trait],
        )
    joined = output.fetch(
        f"""SELECT trait, feed, day, positive, negative, work.mean(COLUMNS({[*_SERIES]}))
        FROM work.series JOIN follow_posts USING (trait, feed, day)
        GROUP BY trait, feed, day, positive, negative ORDER BY trait, feed, day"""
    )
    rows = [
        (*key, measure, side, *correlation(*(np.asarray(own[n], float) for n in (measure, side))))
        for key, own in groups(joined, "trait", "feed")
        for measure in _SERIES
        for side in ("positive", "negative")
    ]
    output.store("correlates", table_of(rows, _COLUMNS))
