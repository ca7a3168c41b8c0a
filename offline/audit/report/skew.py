"""The sections on levels, on differences, and on where the skew comes from."""

from collections.abc import Iterator

from dashboards.report import Heading, Table, bars
from dashboards.report.page import Block
from offline.audit.report.exhibits import (
    comparison_table,
    level_cells,
    level_table,
    titled,
    viewer_dots,
)
from offline.audit.report.facts import Facts
from offline.audit.report.terms import TERMS, estimate
from offline.audit.samples import Group
from offline.wording import number


def _shares(facts: Facts, trait: str) -> list[str]:
    return [facts.share(trait), "impression_share", "illusion_share"]


def _ginis(facts: Facts) -> list[str]:
    return [*dict.fromkeys([facts.gini, "gini", "gini_at_depth"])]


def _measure_sets(facts: Facts) -> list[tuple[str | None, list[str]]]:
    return [*((trait, _shares(facts, trait)) for trait in facts.traits), (None, _ginis(facts))]


def levels(facts: Facts) -> Iterator[Block]:
    groups = facts.with_activity()
    if facts.has_posts:
        yield (
            "A feed's activity baseline is what its viewers would have seen had they read every "
            "post by the accounts that they follow, on the days that they read the feed."
        )
    for trait in facts.traits:
        yield from facts.headings(trait)
        yield from (viewer_dots(facts, trait, m, groups) for m in _shares(facts, trait)[:2])
        yield level_table(facts, "Levels", trait, _shares(facts, trait), groups)
        if facts.prevalence(trait) is not None:
            yield _chance(facts, trait)
    yield Heading("Concentration for each viewer")
    yield from (viewer_dots(facts, None, m, groups) for m in (facts.gini, "gini_at_depth"))
    depth, ginis = facts.levels(None, "impressions"), _ginis(facts)
    yield Table(
        "Concentration, and how much viewers read",
        ["Feed", f"Impressions a {facts.period}", *(TERMS[gini].title for gini in ginis)],
        [
            [str(group.feed), number(depth[group]["mean"], ",.0f")]
            + [
                row["reason"] or estimate(row, ".3f")
                for g in ginis
                for row in [facts.levels(None, g)[group]]
            ]
            for group in groups
        ],
        note=f"Equal depth is the first {facts.depth:,} impressions of each day with that many.",
    )


def _chance(facts: Facts, trait: str) -> Table:
    columns = {
        "labelled_authors": (f"Labelled authors a {facts.period}", ",.1f"),
        "abs_blocal": ("Size of Blocal", ".3f"),
        "chance_abs_blocal": ("by chance", ".3f"),
        "illusion_share": ("Majority illusion", ".1%"),
        "chance_illusion_share": ("by chance", ".1%"),
    }
    rows = [
        [feed]
        + [number(facts.levels(trait, m)[Group(feed)]["mean"], f) for m, (_, f) in columns.items()]
        for feed in facts.shown
    ]
    note = (
        "The size of Blocal ignores its sign, so opposite bubbles do not cancel. A viewer who sees "
        "few labelled authors gets a skewed picture by luck alone: the chance columns are what "
        "these feeds would give with the labels shuffled."
    )
    titles = ["Feed", *(title for title, _ in columns.values())]
    return Table(titled("Beside chance", trait), titles, rows, note=note)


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


def sources(facts: Facts) -> Iterator[Block]:
    if facts.has_posts and facts.traits:
        yield (
            "Someone who read every post would see nearly every follow. So, counted by authors, "
            "even a fair sample of the posts favours those who post most, and that falls under "
            "ranking. Counted by impressions, a fair sample has a ranking part of 0."
        )
    for trait in facts.traits if facts.has_follows else ():
        yield from facts.headings(trait)
        for measure, title in {
            "blocal": "Blocal",
            "impression_share": "Bias by impression",
        }.items():
            parts = facts.output.fetch(
                """SELECT * EXCLUDE (trait, measure) FROM decomposition
                WHERE trait = ? AND measure = ? AND list_contains(?, feed)""",
                *(trait, measure, facts.shown),
            )
            if not len(parts):
                continue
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
                x_title="Share of authors, less that of all accounts"
                if measure == "blocal"
                else "Share of impressions, less that of all accounts",
                note=f"Network is the bias in whom viewers follow. {later} They sum to the total.",
            )
            rows = [[p["feed"], p["part"], *level_cells(p, "+.3f")] for p in parts.to_pylist()]
            columns = ["Feed", "Part", "Viewers", "Mean", "95% interval"]
            yield Table(f"The parts of {title}, as numbers", columns, rows, names=2, folded=True)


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
