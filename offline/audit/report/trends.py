"""The section on change over time."""

from collections.abc import Iterator

import numpy as np

from dashboards.report import Block, Chart, Heading, Table, lines
from monitors.measures import result_table
from offline.audit.days import DAY_MS
from offline.audit.imputation import MAX_VIEWERS
from offline.audit.report.exhibits import (
    comparison_table,
    level_cells,
    level_table,
    titled,
    with_gaps,
)
from offline.audit.report.facts import Facts
from offline.audit.report.terms import TERMS
from offline.audit.samples import Group
from offline.statistics.levels import t_margin
from offline.wording import interval, number

# The band of fewer would set the scale of the chart.
_MIN_VIEWERS_FOR_A_BAND = 4


def trends(facts: Facts) -> Iterator[Block]:
    yield (
        "Each viewer gives one slope, so viewers who join or leave make no trend. They do move "
        "the lines in the charts."
    )
    for trait in facts.traits:
        yield from facts.headings(trait)
        yield _series(facts, trait)
        yield from _slopes(facts, trait, [facts.share(trait), "impression_share"])
        yield from _imputed(facts, trait)
        if facts.has_posts:
            yield _correlates(facts, trait)
    yield Heading("Concentration by week")
    weeks = with_gaps(
        facts,
        f"""SELECT week AS day, feed, count(*) AS viewers, avg(impressions) AS impressions,
            work.mean({facts.gini}) AS {facts.gini}
        FROM viewer_weeks WHERE is_whole AND list_contains($1, feed) GROUP BY week, feed""",
        facts.shown,
        step_ms=7 * DAY_MS,
    )
    charts = {facts.gini: TERMS[facts.gini].title, "impressions": "Impressions for each viewer"}
    for column, title in charts.items() if len(weeks) else ():
        yield lines(f"{title}, by week", weeks, x="day", y=column, by="feed", y_title=title)
    yield from _slopes(facts, None, [*dict.fromkeys([facts.gini, "gini"])])


def _series(facts: Facts, trait: str) -> Chart:
    measure, step_ms = facts.share(trait), facts.study.settings.windows.step_ms
    rows = with_gaps(
        facts,
        f"""SELECT window_end, feed, labelled_viewers, {measure}, blocal_se FROM windows
        WHERE trait = $1 AND list_contains($2, feed)""",
        *(trait, facts.shown),
        time="window_end",
        step_ms=step_ms,
    )
    value, viewers = np.asarray(rows[measure], float), np.asarray(rows["labelled_viewers"], float)
    margin = t_margin(np.asarray(rows["blocal_se"], float), viewers - 1)
    margin[viewers < _MIN_VIEWERS_FOR_A_BAND] = np.nan
    x = "day" if facts.period == "day" else "window_end"
    table = result_table(
        **{x: facts.evidence.days.last_in(rows["window_end"]) if x == "day" else rows[x]},
        feed=rows["feed"],
        viewers=rows["labelled_viewers"],
        **{measure: value},
        low=value - margin,
        high=value + margin,
    )
    term = TERMS[measure]
    return lines(
        titled(f"{term.title} by {facts.period}", trait),
        table,
        x=x,
        y=measure,
        by="feed",
        y_title=term.title,
        y_format=term.axis,
        note="Bands are 95% intervals, where there are four viewers or more."
        * (measure == "blocal"),
    )


def _slopes(facts: Facts, trait: str | None, measures: list[str]) -> Iterator[Block]:
    slopes = [f"{measure}_slope" for measure in measures]
    yield level_table(facts, "Slopes", trait, slopes, [*map(Group, facts.shown)])
    yield from comparison_table(facts, "Slopes, between feeds", trait, slopes, "feeds")
    yield from comparison_table(facts, "Slopes, against activity", trait, slopes, "activity")


def _imputed(facts: Facts, trait: str) -> Iterator[Block]:
    rows = facts.rows("FROM imputed_trends WHERE trait = ?", trait)
    if not any(row["filled"] for row in rows):
        return
    title, form, _ = TERMS[f"{facts.share(trait)}_slope"]
    yield Table(
        titled(f"{title}, with missing {facts.period}s filled in", trait),
        ["Feed", "Filled by", "Gaps filled", "Viewers", "Slope", "95% interval"],
        [
            [
                row["feed"],
                row["method"].replace("_", " "),
                f"{row['filled']:,}",
                *level_cells(row, form),
            ]
            for row in rows
        ],
        names=2,
        folded=len(rows) > 24,
        note=(
            "A trend that holds in every row does not rest on the gaps. The mean, median and most "
            "frequent value are the viewer's own, and flatten a trend; iterative filling predicts "
            f"from the other viewers. At most {MAX_VIEWERS} viewers of a feed are drawn for this."
        ),
    )


def _correlates(facts: Facts, trait: str) -> Table:
    rows = [
        [row["feed"], TERMS[row["measure"]].title, row["side"], f"{row['days']:,}"]
        + (
            [row["reason"]]
            if row["reason"]
            else [number(row["r"], "+.2f"), interval(row["low"], row["high"], "+.2f")]
        )
        for row in facts.rows(
            "FROM correlates WHERE trait = ? AND list_contains(?, feed)", trait, facts.shown
        )
    ]
    return Table(
        titled("Daily series against what follows post", trait),
        ["Feed", "Series", "Posts by", "Days", "Correlation", "95% interval"],
        rows,
        names=3,
        folded=len(rows) > 24,
        note="Positive follows have the trait, and negative ones do not. Of many intervals, one in "
        "twenty misses zero by chance.",
    )
