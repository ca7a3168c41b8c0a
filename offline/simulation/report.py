"""The simulation's report: where each ranker ends up, then each measure by tick."""

from itertools import product
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from dashboards.report import Bullets, Chart, Report, Section, Table, lines
from offline.simulation.grid import Grid
from offline.simulation.means import summary_tick
from offline.simulation.society import Society
from offline.wording import counted, estimate, number
from replay.feeds.simulation import CANDIDATES, LIKE_OTHER, LIKE_SAME, WINDOW_TICKS
from replay.feeds.world import ACTIVITY

_BY_SETTING = [("prevalence", "ascending"), ("length", "ascending")]


class Shown(NamedTuple):
    title: str
    form: str
    meaning: str


SHOWN = {
    "blocal": Shown(
        "Blocal",
        "+.3f",
        "The share of positive accounts among the authors that a viewer has seen, less their "
        "share of all accounts; the mean over viewers. Above 0, the trait looks too common.",
    ),
    "abs_blocal": Shown(
        "Absolute Blocal", ".3f", "The same without its sign, so opposite bubbles do not cancel."
    ),
    "author_gini": Shown(
        "Author Gini",
        ".3f",
        "How unequal the authors seen are in their numbers of viewers. At 0, all have as many.",
    ),
    "pairs_seen": Shown("Pairs seen", ",.0f", "Distinct pairs of a viewer and an author."),
    "mean_likes": Shown("Mean likes", ".3f", "Likes so far, per account that has a follower."),
    "precision_10": Shown(
        "Precision at 10", ".3f", "The share liked of the first 10 posts of that tick's feeds."
    ),
    "precision_30": Shown(
        "Precision at 30", ".3f", "The share liked of the first 30 posts of that tick's feeds."
    ),
}


def report(
    society: Society, grid: Grid, ticks: pa.Table, differences: pa.Table, notices: list[str]
) -> Report:
    graph = society.graph
    subtitle = (
        f"{counted(graph.accounts, 'account')}, {counted(len(graph.followed), 'follow')}, "
        f"{counted(len(society.core), 'traced feed')}; {counted(grid.ticks, 'tick')}, "
        f"{counted(grid.replicates, 'replicate')}, seed {grid.seed}"
    )
    tables = [_summary(grid, ticks), *([_gaps(grid, differences)] if len(differences) else [])]
    sections = [Section("Summary", [*notices, _certainty(grid), *tables])]
    for name, shown in SHOWN.items():
        settings = product(grid.prevalences, grid.lengths)
        charts = [_chart(ticks, name, prevalence, length) for prevalence, length in settings]
        sections.append(Section(shown.title, [shown.meaning, *charts]))
    return Report("Simulation", subtitle, [*sections, Section("The model", [_model(grid)])])


def summary_rows(grid: Grid, ticks: pa.Table) -> list[dict[str, str]]:
    """By column of `ticks`: where each ranker and setting ends up."""
    forms = {"prevalence": "g", "length": ".0f", "rho": "+.3f"}
    forms |= {name: shown.form for name, shown in SHOWN.items()}
    rows = ticks.filter(pc.field("tick") == summary_tick(grid)).sort_by(_BY_SETTING).to_pylist()
    return [
        {"ranker": row["ranker"]} | {name: number(row[name], form) for name, form in forms.items()}
        for row in rows
    ]


def _summary(grid: Grid, ticks: pa.Table) -> Table:
    rows = [[*row.values()] for row in summary_rows(grid, ticks)]
    columns = ["Ranker", "Prevalence", "Length", "Rho", *(shown.title for shown in SHOWN.values())]
    return Table(f"At tick {summary_tick(grid)}", columns, rows)


def _gaps(grid: Grid, differences: pa.Table) -> Table:
    measures, rows = ("blocal", "author_gini", "precision_10"), dict[tuple[str, ...], list[str]]()
    shown = differences.filter(pc.field("measure").isin(measures)).sort_by(_BY_SETTING)
    for row in shown.to_pylist():
        key = row["ranker"], f"{row['prevalence']:g}", str(row["length"])
        rows.setdefault(key, [*key]).append(estimate(row, "+.3f", "difference"))
    return Table(
        f"Difference from {grid.rankers[0]} at tick {summary_tick(grid)}",
        ["Ranker", "Prevalence", "Length", *(SHOWN[name].title for name in measures)],
        [*rows.values()],
        note="Within a replicate, rankers share the labels, the posts and the visits.",
        folded=len(rows) > 12,
    )


def _certainty(grid: Grid) -> str:
    if grid.replicates == 1:
        return "One replicate gives no intervals. Add --replicates 5 to see how much is chance."
    return (
        f"Values are means over {grid.replicates} replicates on one graph. Bands and brackets are "
        "95% t intervals over the replicates, each taken on its own."
    )


def _chart(ticks: pa.Table, name: str, prevalence: float, length: int) -> Chart:
    own = ticks.filter((pc.field("prevalence") == prevalence) & (pc.field("length") == length))
    rows = own.select(["ranker", "tick", name, f"{name}_low", f"{name}_high"])
    return lines(
        f"{SHOWN[name].title} at prevalence {prevalence:g}, {counted(length, 'post')} a feed",
        rows.rename_columns(["ranker", "tick", name, "low", "high"]),
        x="tick",
        y=name,
        by="ranker",
        x_title="tick (hours)",
        y_title=SHOWN[name].title,
    )


def _model(grid: Grid) -> Bullets:
    wrapping = f"calibrated wraps {grid.base}, with a tolerance of {grid.tolerance:g} authors."
    return Bullets(
        [
            f"In each tick an account is active with probability {ACTIVITY}, and then writes "
            "floor(lognormal(0, 1)) posts.",
            f"An active traced account is offered the newest {CANDIDATES:,} posts that it has not "
            "read, by accounts within two follows of it. The ranker picks its feed from those.",
            f"It likes a post with probability {LIKE_SAME} if the author's label is its own, else "
            f"{LIKE_OTHER}. Likes stand in for reposts, and rankers learn after each tick.",
            f"Who has seen whom is forgotten after every {WINDOW_TICKS} ticks, which restarts "
            "Blocal, the Gini and the pairs. Likes are kept.",
            *[wrapping] * ("calibrated" in grid.rankers),
        ]
    )
