"""The level of each measure in each group, and the comparisons between groups."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from typing import Any

import pyarrow as pa

from monitors.errors import FeedskewError
from monitors.study import Study
from offline.audit.samples import Group, Means, compared_measures
from offline.audit.settings import AuditSettings, activity_of
from offline.statistics import Level, Sample, bootstrap_level, difference, holm, level, share_level

MAX_PAIRS = 50_000

TEXT, COUNT, REAL = pa.string(), pa.int64(), pa.float64()
LEVEL_COLUMNS = {"viewers": COUNT, "mean": REAL, "low": REAL, "high": REAL, "reason": TEXT}
_LEVELS = {"trait": TEXT, "measure": TEXT, "feed": TEXT, "segment": TEXT} | LEVEL_COLUMNS
_COMPARISONS = (
    dict.fromkeys(("trait", "measure", "feed_a", "feed_b", "segment_a", "segment_b"), TEXT)
    | {"n_a": COUNT, "n_b": COUNT, "difference": REAL, "low": REAL, "high": REAL, "test": TEXT}
    | dict.fromkeys(("statistic", "df", "p_value", "p_adjusted"), REAL)
)
_SHARES = ("author_share", "impression_share", "gini", "gini_follows", "gini_at_depth")
_READING = ("impressions", "impressions_slope")
_BESIDE_THE_TRAIT = (
    *("author_share", "labelled_authors"),
    *("abs_blocal", "chance_abs_blocal", "chance_illusion_share"),
)


def table_of(rows: Sequence[Sequence[Any]], columns: Mapping[str, pa.DataType]) -> pa.Table:
    cells = zip(*rows, strict=True) if rows else [()] * len(columns)
    return pa.table([*map(pa.array, cells, columns.values())], [*columns])


def levels(
    study: Study, trait: str | None, means: Mapping[Group, Means], settings: AuditSettings
) -> pa.Table:
    measures = [*compared_measures(study, trait), *_READING, *_BESIDE_THE_TRAIT * bool(trait)]
    rows = [
        (trait, measure, *group, *interval_of(measure, own.sample(measure), settings))
        for measure in dict.fromkeys(measures)
        for group, own in means.items()
    ]
    return table_of(rows, _LEVELS)


def interval_of(measure: str, sample: Sample, settings: AuditSettings) -> Level:
    if settings.interval == "bootstrap" and not measure.endswith("_slope"):
        return bootstrap_level(sample, settings.seed)
    found = share_level(sample) if measure == "illusion_share" else level(sample)
    if measure in _SHARES and found.low is not None and found.high is not None:
        return found._replace(low=max(found.low, 0.0), high=min(found.high, 1.0))
    return found


def comparisons(
    study: Study,
    trait: str | None,
    means: Mapping[Group, Means],
    pairs: Sequence[tuple[Group, Group]],
) -> pa.Table:
    rows = []
    for measure in compared_measures(study, trait):
        samples = {group: own.sample(measure) for group, own in means.items()}
        found = [difference(samples[a], samples[b]) for a, b in pairs]
        adjusted = holm([test.p_value for test in found])
        rows += [
            (trait, measure, a.feed, b.feed, a.segment, b.segment, *test, p_adjusted)
            for (a, b), test, p_adjusted in zip(pairs, found, adjusted, strict=True)
        ]
    return table_of(rows, _COMPARISONS)


def pairs_of(
    groups: Sequence[Group], feeds: Sequence[str], baseline: str | None
) -> list[tuple[Group, Group]]:
    """Feeds; each and its activity baseline; then segments in a feed, and feeds in a segment.

    The baseline feed comes second, so that a difference is what the other feed adds.
    """
    ordered = sorted(feeds, key=lambda feed: feed == baseline)
    by_feed, by_segment = defaultdict(list), defaultdict(list)
    for group in sorted(groups, key=lambda group: group.feed == baseline):
        if group.segment is not None:
            if group.feed is None or len(feeds) > 1:
                by_feed[group.feed].append(group)
            if group.feed is not None:
                by_segment[group.segment].append(group)

    def all_pairs() -> Iterator[tuple[Group, Group]]:
        yield from combinations(map(Group, ordered), 2)
        for feed in ordered:
            if Group(activity_of(feed)) in groups:
                yield Group(feed), Group(activity_of(feed))
        for alike in (*by_feed.values(), *by_segment.values()):
            yield from combinations(alike, 2)

    pairs = [pair for pair, _ in zip(all_pairs(), range(MAX_PAIRS + 1), strict=False)]
    if len(pairs) > MAX_PAIRS:
        raise FeedskewError(
            f"These feeds and segments make over {MAX_PAIRS:,} pairs to compare. Choose a --by "
            "or a --feed with fewer values."
        )
    return pairs
