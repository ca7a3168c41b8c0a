"""Each viewer's measures by window, by week and at equal depth, and its means and slopes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from monitors.measures import TIME, window_table
from monitors.study import Study
from monitors.sums import Sums
from offline.audit.chance import with_chance
from offline.audit.days import DAILY, DAY_MS, WEEKLY, Days
from offline.audit.measuring import measure
from offline.output import Output

# Sums of integers, since sums of floats would differ with the order in which threads finish.
MACROS = """
CREATE MACRO work.units(x) AS round(x * 1e12)::BIGINT;
CREATE MACRO work.mean(x) AS sum(work.units(x))::DOUBLE / count(x) / 1e12;
CREATE MACRO work.slope(y, t) AS
    (count(y) * sum(work.units(y)::HUGEINT * t) - sum(work.units(y)) * sum(t + 0 * work.units(y)))
    ::DOUBLE / 1e12 / nullif(
        count(y) * sum((t + 0 * work.units(y))::HUGEINT * t)
        - sum(t + 0 * work.units(y)) * sum(t + 0 * work.units(y)), 0)::DOUBLE
"""

_MEANS = """
WITH by_window AS (
    SELECT trait, feed, segment, viewer, count(*) AS windows,
        avg(impressions) AS impressions, avg(labelled_authors) AS labelled_authors,
        work.mean(COLUMNS([
            'author_share', 'blocal', 'impression_share', 'illusion_share', 'gini', 'gini_follows',
            'abs_blocal', 'chance_abs_blocal', 'chance_illusion_share'
        ])),
        avg(coalesce(author_share > 0, false)::INT) AS positive_reach,
        avg(coalesce(author_share < 1, false)::INT) AS negative_reach,
        work.slope(author_share, second) * 86400 AS author_share_slope,
        work.slope(impression_share, second) * 86400 AS impression_share_slope,
        work.slope(illusion_share, second) * 86400 AS illusion_share_slope
    FROM (
        SELECT *, illusion::INT AS illusion_share, abs(blocal) AS abs_blocal,
            epoch(window_end)::BIGINT AS second
        FROM {prefix}viewer_windows
    ) GROUP BY trait, feed, segment, viewer
), by_week AS (
    SELECT feed, segment, viewer, work.slope(gini, number) AS gini_slope,
        work.slope(gini_follows, number) AS gini_follows_slope,
        work.slope(impressions / 1e6, number) * 1e6 AS impressions_slope
    FROM (SELECT *, (week - DATE '1970-01-01') // 7 AS number FROM {prefix}viewer_weeks)
    WHERE is_whole GROUP BY feed, segment, viewer
), at_depth AS (
    SELECT feed, segment, viewer, work.mean(gini) AS gini_at_depth
    FROM {prefix}viewer_depths GROUP BY feed, segment, viewer
)
SELECT w.*, CASE WHEN blocal IS NOT NULL THEN author_share_slope END AS blocal_slope,
    gini_slope, gini_follows_slope, impressions_slope, gini_at_depth
FROM by_window w
LEFT JOIN by_week k ON w.viewer = k.viewer
    AND w.feed IS NOT DISTINCT FROM k.feed AND w.segment IS NOT DISTINCT FROM k.segment
LEFT JOIN at_depth d ON w.viewer = d.viewer
    AND w.feed IS NOT DISTINCT FROM d.feed AND w.segment IS NOT DISTINCT FROM d.segment
ORDER BY trait, w.feed, w.segment, w.viewer
"""


@dataclass(frozen=True)
class Grouping:
    """Impressions, and how they fall into the groups that the engine takes for feeds."""

    prefix: str
    """Of the tables that it fills."""
    queries: Sequence[str]
    names: str = "feed, NULL::VARCHAR AS segment"
    """A group's feed and segment, from what the queries call `feed`."""


@dataclass(frozen=True)
class ViewerMeasures:
    output: Output
    study: Study
    days: Days
    last_window: int
    first_day: int
    last_day: int
    depth: int

    def store(self, grouping: Grouping) -> pa.Table:
        """Fill a grouping's tables and add to `viewer_means`. Returns its window rows."""
        windows = self._by_window(grouping)
        self._by_week(grouping)
        self._at_depth(grouping)
        self.output.add("viewer_means", _MEANS.format(prefix=grouping.prefix))
        ended = [(self.days.true_end(end_ms), sums) for end_ms, sums in windows]
        return window_table(ended, self.study.traits, self.study.prevalence)

    def _by_window(self, grouping: Grouping) -> list[tuple[int, Sums]]:
        name = f"{grouping.prefix}viewer_windows"

        def keep(rows: pa.Table) -> None:
            ends, which = np.unique(rows["window_end"].cast(pa.int64()), return_inverse=True)
            true_ends = pa.array([self.days.true_end(end) for end in ends.tolist()], TIME)
            self.output.add(
                f"work.{name}_unsorted",
                f"SELECT window_end, {grouping.names}, * EXCLUDE (window_end, feed) FROM rows",
                with_chance(rows.set_column(0, "window_end", true_ends.take(which)), self.study),
            )

        sums = measure(self.output.database, grouping.queries, self.study, keep, self.last_window)
        self.output.add(name, f"FROM work.{name}_unsorted ORDER BY 1, 2, 3, 4, 5")
        return sums

    def _by_week(self, grouping: Grouping) -> None:
        """Weeks count from the first day. A Gini rises with reading, so part weeks are marked."""
        name, time = f"{grouping.prefix}viewer_weeks", f"(day - ({self.first_day})) * {DAY_MS}"
        week = f"window_end::DATE - 7 + ({self.first_day})"
        sql = f"""SELECT {week} AS week, {grouping.names}, viewer, impressions, gini, gini_follows
            FROM rows"""
        queries = grouping.queries if self.last_day - self.first_day >= 6 else ()
        measure(
            self.output.database,
            [f"SELECT * REPLACE ({time} AS time, {time} AS arrival) FROM ({q})" for q in queries],
            self.study.over(WEEKLY, with_traits=False),
            lambda rows: self.output.add(f"work.{name}_unsorted", sql, rows),
        )
        self.output.add(
            name,
            f"""SELECT *, EXISTS (
                FROM work.spans s
                WHERE w.viewer = s.viewer AND week >= first_day AND week + 6 <= last_day
                    AND (w.feed IS NULL OR w.feed IN (s.feed, s.activity))
            ) AS is_whole FROM work.{name}_unsorted w ORDER BY 1, 2, 3, 4""",
        )

    def _at_depth(self, grouping: Grouping) -> None:
        """The first impressions of each day, on the days that have that many."""
        name = f"{grouping.prefix}viewer_depths"
        queries = [
            f"""SELECT * REPLACE (day * {DAY_MS} AS time, day * {DAY_MS} AS arrival) FROM ({query})
            QUALIFY row_number() OVER (PARTITION BY viewer_key, day, feed
                ORDER BY seen_at, try_cast(position AS INT), place) <= {self.depth}"""
            for query in grouping.queries
        ]
        sql = f"""SELECT window_end::DATE - 1 AS day, {grouping.names}, viewer, impressions, gini
            FROM rows WHERE impressions = {self.depth}"""
        measure(
            self.output.database,
            queries,
            self.study.over(DAILY, with_traits=False),
            lambda rows: self.output.add(f"work.{name}_unsorted", sql, rows),
        )
        self.output.add(name, f"FROM work.{name}_unsorted ORDER BY 1, 2, 3, 4")
