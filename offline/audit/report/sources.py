"""The section on where the skew comes from."""

from collections.abc import Iterator

from dashboards.report import Block, Table, bars
from offline.audit.report.exhibits import (
    level_cells,
    titled,
)
from offline.audit.report.facts import Facts

_MEASURES = {
    "blocal": ("Blocal", "authors"),
    "impression_share": ("Bias by impression", "impressions"),
}


def sources(facts: Facts) -> Iterator[Block]:
    if facts.has_posts and facts.traits:
        yield (
            "Someone who read every post would see nearly every follow. So, counted by authors, "
            "even a fair sample of the posts favours those who post most, and that falls under "
            "ranking. Counted by impressions, a fair sample has a ranking part of 0."
        )
    for trait in facts.traits if facts.has_follows else ():
        yield from facts.headings(trait)
        for measure in _MEASURES:
            yield from _parts(facts, trait, measure)


def _parts(facts: Facts, trait: str, measure: str) -> Iterator[Block]:
    title, counted = _MEASURES[measure]
    parts = facts.output.fetch(
        """SELECT * EXCLUDE (trait, measure) FROM decomposition
        WHERE trait = ? AND measure = ? AND list_contains(?, feed)""",
        *(trait, measure, facts.shown),
    )
    if not len(parts):
        return
    later = (
        "Activity is what uneven posting adds, and ranking what the feed adds to that."
        if facts.has_posts
        else "The feed effect is what posting and ranking add together."
    )
    yield bars(
        titled(f"{title}, in parts", trait),
        parts,
        group="feed",
        by="part",
        value="mean",
        x_title=f"Share of {counted}, less that of all accounts",
        note=f"Network is the bias in whom viewers follow. {later} They sum to the total.",
    )
    rows = [[p["feed"], p["part"], *level_cells(p, "+.3f")] for p in parts.to_pylist()]
    columns = ["Feed", "Part", "Viewers", "Mean", "95% interval"]
    yield Table(f"The parts of {title}, as numbers", columns, rows, names=2, folded=True)
