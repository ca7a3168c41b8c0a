"""The section on how skewed and how concentrated each feed is."""

from collections.abc import Iterator

from dashboards.report import Block, Heading, Table
from offline.audit.report.exhibits import (
    level_table,
    titled,
    viewer_dots,
)
from offline.audit.report.facts import Facts
from offline.audit.report.terms import TERMS
from offline.audit.samples import Group
from offline.wording import estimate, number


def levels(facts: Facts) -> Iterator[Block]:
    groups = facts.with_activity()
    if facts.has_posts:
        yield (
            "A feed's activity baseline is what its viewers would have seen had they read every "
            "post by the accounts that they follow, on the days that they read the feed."
        )
    for trait in facts.traits:
        yield from facts.headings(trait)
        yield from (viewer_dots(facts, trait, m, groups) for m in facts.shares(trait)[:2])
        yield level_table(facts, "Levels", trait, facts.shares(trait), groups)
        if facts.prevalence(trait) is not None:
            yield _chance(facts, trait)
    yield Heading("Concentration for each viewer")
    yield from (viewer_dots(facts, None, m, groups) for m in (facts.gini, "gini_at_depth"))
    yield _concentration(facts, groups)


def _concentration(facts: Facts, groups: list[Group]) -> Table:
    depth, ginis = facts.levels(None, "impressions"), [facts.levels(None, g) for g in facts.ginis]
    rows = [
        [str(group.feed), number(depth[group]["mean"], ",.0f")]
        + [gini[group]["reason"] or estimate(gini[group], ".3f") for gini in ginis]
        for group in groups
    ]
    return Table(
        "Concentration, and how much viewers read",
        ["Feed", f"Impressions a {facts.period}", *(TERMS[gini].title for gini in facts.ginis)],
        rows,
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
