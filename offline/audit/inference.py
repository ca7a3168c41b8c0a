"""The level of each measure in each group, and the comparisons between groups."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, islice

import pyarrow as pa

from monitors.errors import FeedskewError
from monitors.study import Study
from offline.audit.samples import Group, Means, compared_measures
from offline.audit.settings import AuditSettings, activity_of
from offline.statistics import Level, Sample, bootstrap_level, compare_all, level, share_level
from offline.tables import DIFFERENCE_COLUMNS, LEVEL_COLUMNS, TEXT, table_of

MAX_PAIRS = 50_000

_LEVELS = dict.fromkeys(("trait", "measure", "feed", "segment"), TEXT) | LEVEL_COLUMNS
_COMPARISONS = (
    dict.fromkeys(("trait", "measure", "feed_a", "feed_b", "segment_a", "segment_b"), TEXT)
    | DIFFERENCE_COLUMNS
)
_SHARES = ("author_share", "impression_share", "gini", "gini_follows", "gini_at_depth")
_READING = ("impressions", "impressions_slope")
_BESIDE_THE_TRAIT = (
    *("author_share", "labelled_authors"),
    *("abs_blocal", "chance_abs_blocal", "chance_illusion_share"),
)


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
        tests = compare_all((samples[a], samples[b]) for a, b in pairs)
        rows += [
            (trait, measure, a.feed, b.feed, a.segment, b.segment, *test)
            for (a, b), test in zip(pairs, tests, strict=True)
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

    pairs = [*islice(all_pairs(), MAX_PAIRS + 1)]
    if len(pairs) > MAX_PAIRS:
        raise FeedskewError(
            f"These feeds and segments make over {MAX_PAIRS:,} pairs to compare. Choose a --by "
            "or a --feed with fewer values."
        )
    return pairs
