"""The section on whom a feed reaches, and which authors it lets be seen."""

from collections.abc import Iterator

from dashboards.report import Block, Table, lines
from offline.audit.report.exhibits import titled, with_gaps
from offline.audit.report.facts import Facts, Row
from offline.wording import interval, number

_REACH = {
    "impressions": "Usable impressions",
    "authors": "Distinct authors seen",
    "new_authors": "Authors seen for the first time",
}


def reach(facts: Facts) -> Iterator[Block]:
    days = with_gaps(facts, "FROM reach WHERE list_contains($1, feed)", facts.shown)
    for column, title in _REACH.items():
        yield lines(f"{title}, by day", days, x="day", y=column, by="feed", y_title=title)
    yield Table(
        "Concentration over all of a feed's authors",
        ["Feed", "Authors", "Gini", "Impressions of the top 1%", "Of the top 10%"],
        [
            [row["feed"], f"{row['authors']:,}", f"{row['gini']:.3f}"]
            + [f"{row[top]:.1%}" for top in ("top_1_share", "top_10_share")]
            for row in facts.rows("FROM concentration")
        ],
        note="These describe the impressions recorded, and grow with their number.",
    )
    for trait in facts.traits:
        if rows := facts.rows("FROM amplification WHERE trait = ?", trait):
            columns = ["Feed", "Against", "Authors", "Viewers reached", "Ratio"]
            yield Table(
                titled("Amplification", trait),
                [*columns, f"Reached in a {facts.period}", "Ratio", "95% interval"],
                [*map(_amplification_cells, rows)],
                names=3,
                note="A viewer is reached on seeing one author with the trait (positive) or "
                "without it (negative). A ratio above 1 means that the feed amplifies that side.",
            )


def _amplification_cells(row: Row) -> list[str]:
    ever = f"{row['reached']:.0%}", number(row["amplification"], ".2f")
    daily = f"{row['daily']:.1%}", number(row["daily_amplification"], ".2f")
    bounds = row["reason"] or interval(row["low"], row["high"], ".2f")
    return [row["feed"], row["baseline"], row["side"], *ever, *daily, bounds]
