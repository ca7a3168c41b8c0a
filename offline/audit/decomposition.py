"""Bias as the sum of whom viewers follow, who posts, and what the feed shows."""

from monitors.study import Study
from offline.audit.settings import activity_of
from offline.output import Output
from offline.statistics import Sample, level
from offline.tables import LEVEL_COLUMNS, TEXT, groups, table_of
from replay.readers.database import literal

_COLUMNS = dict.fromkeys(("trait", "measure", "feed", "part"), TEXT) | LEVEL_COLUMNS
_SHARES = {"blocal": "author_share", "impression_share": "impression_share"}

# Over the windows that have every share, so that the parts add up.
_PARTS = """
SELECT trait, '{measure}' AS measure, feed, viewer,
    work.mean(follow_share - p) AS network, {parts}, work.mean(shown - p) AS total
FROM (
    SELECT w.trait, w.feed, w.viewer, w.follow_share, w.author_share - w.blocal AS p,
        w.{share} AS shown, {posted} AS posted
    FROM viewer_windows w {join}
) WHERE follow_share + shown + posted IS NOT NULL GROUP BY trait, feed, viewer
ORDER BY trait, feed, viewer
"""
_WITH_POSTS = {
    "parts": "work.mean(posted - follow_share) AS activity, work.mean(shown - posted) AS ranking",
    "join": f"""JOIN activity_viewer_windows a ON a.feed = w.feed || {literal(activity_of(""))}
        AND a.trait = w.trait AND a.viewer = w.viewer AND a.window_end = w.window_end""",
}
_WITHOUT = {"parts": "work.mean(shown - follow_share) AS feed_effect", "join": ""}


def store_decomposition(output: Output, study: Study, has_posts: bool) -> None:
    for measure, share in _SHARES.items():
        names = {"measure": measure, "share": share, "posted": f"a.{share}" if has_posts else "0"}
        output.add("viewer_parts", _PARTS.format(**names, **_WITH_POSTS if has_posts else _WITHOUT))
    parts = ["network", *(["activity", "ranking"] if has_posts else ["feed_effect"]), "total"]
    for trait in study.traits:
        viewers = output.fetch(
            "FROM viewer_parts WHERE trait = ? ORDER BY measure, feed, viewer", trait
        )
        rows = [
            (trait, *key, part, *level(Sample.in_order(own[part])))
            for key, own in groups(viewers, "measure", "feed")
            for part in parts
        ]
        output.store("decomposition", table_of(rows, _COLUMNS))
