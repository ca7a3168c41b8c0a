"""`feedskew simulate`."""

from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa

from feedskew.commands import terminal
from feedskew.simulation import Request, finish_into, notices
from monitors.errors import FeedskewError
from offline.output import REPORT, output
from offline.simulation.means import summary_tick
from offline.simulation.meter import LABEL_COLUMN, TRAIT
from offline.simulation.report import summary_rows
from offline.simulation.runs import Runs
from replay.feeds.tables import follow_batches, label_cells

if TYPE_CHECKING:
    from feedskew.destination import Destination

# Short enough for a terminal.
_HEADINGS = {
    "ranker": "ranker",
    "prevalence": "p",
    "length": "length",
    "blocal": "blocal",
    "abs_blocal": "abs",
    "author_gini": "gini",
    "pairs_seen": "pairs",
    "precision_10": "p@10",
}


def simulate(request: Request, out: Path, destination: "Destination | None") -> None:
    runs = request.runs()
    if destination and len(runs.grid.prevalences) > 1:
        raise FeedskewError(
            "Feeds that are saved or sent together share one set of labels. Give one --prevalence."
        )
    for notice in notices(runs):
        terminal.err.print(notice)
    with output(out) as files, terminal.progress(runs.expected_impressions) as runs.on_tick:
        delivered = destination and destination.describe(_deliver(runs, destination))
        done = finish_into(files, runs)
    terminal.out.print(f"At tick {summary_tick(runs.grid)}:")
    rows = [[row[name] for name in _HEADINGS] for row in summary_rows(runs.grid, done.ticks)]
    terminal.print_table([[*_HEADINGS.values()], *rows])
    if delivered:
        share = runs.share(runs.grid.prevalences[0])
        terminal.out.print(
            f"\n{delivered}\nMeasure them with --trait {TRAIT} --prevalence {share}."
        )
    terminal.out.print(f"\nWrote {out / REPORT}, with ticks.csv and results.duckdb.")


def _deliver(runs: Runs, destination: "Destination") -> int:
    society, (swapped,) = runs.society, runs.first_labels.values()
    accounts = {
        "account": society.ids,
        LABEL_COLUMN: label_cells(swapped.labels),
        "followers": society.followers.astype(int),
    }
    follows = follow_batches(society.graph, society.ids)
    return destination.deliver(runs.live(), pa.table(accounts), follows)
