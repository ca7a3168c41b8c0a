"""The sections on differences between feeds, and between segments."""

from collections.abc import Iterator

from dashboards.report import Block
from offline.audit.report.exhibits import (
    comparison_table,
    level_table,
    viewer_dots,
)
from offline.audit.report.facts import Facts


def _measure_sets(facts: Facts) -> list[tuple[str | None, list[str]]]:
    return [*((trait, facts.shares(trait)) for trait in facts.traits), (None, facts.ginis)]


def comparisons(facts: Facts) -> Iterator[Block]:
    tables = [
        table
        for kind, title in {"feeds": "Between feeds", "activity": "Against activity"}.items()
        for trait, measures in _measure_sets(facts)
        for table in comparison_table(
            facts, title + ": concentration" * (not trait), trait, measures, kind
        )
    ]
    if tables:
        yield (
            "An adjusted p under 0.05 counts as a difference. It allows for the number of pairs "
            "compared; the intervals do not. comparisons.csv has every test."
        )
        yield from tables


def segments(facts: Facts) -> Iterator[Block]:
    if not facts.settings.by:
        return
    yield f"Segments are the values of {facts.settings.by}."
    feeds = [None, *facts.shown] if len(facts.feeds) > 1 else [None]
    groups = [g for g in facts.levels(None, "impressions") if g.segment and g.feed in feeds]
    groups.sort(key=lambda group: group.segment or "")
    for trait, measures in _measure_sets(facts):
        if trait or not facts.traits:
            yield viewer_dots(facts, trait, measures[0 if trait else -1], groups)
        topic = ": concentration" * (not trait)
        yield level_table(facts, f"Levels by segment{topic}", trait, measures, groups)
        yield from comparison_table(facts, f"Between segments{topic}", trait, measures, "segments")
