"""`feedskew experiment`."""

from pathlib import Path
from typing import TYPE_CHECKING

from feedskew.commands import terminal
from feedskew.experiment_run import run_experiment
from feedskew.plan import Plan
from offline.experiment.design import Design
from offline.experiment.report import overview
from offline.output import REPORT, output

if TYPE_CHECKING:
    from feedskew.destination import Destination


def experiment(plan: Plan, design: Design, out: Path, destination: "Destination | None") -> None:
    with output(out) as files, terminal.stages() as progress:
        found = run_experiment(plan, design, files, destination, progress)
    table = overview(found.results)
    terminal.out.print(f"{found.about}\n\n{table.title}:")
    terminal.print_table([table.columns, *table.rows])
    terminal.out.print()
    for notice in found.notices:
        terminal.out.print(notice)
    terminal.out.print(
        f"Wrote {out / REPORT}, with results.csv, comparisons.csv and results.duckdb."
    )
