"""`feedskew experiment`."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from rich import progress as bars

from feedskew.commands import terminal
from feedskew.experiment_run import Progress, run_experiment
from feedskew.plan import Plan
from offline.experiment.design import Design
from offline.experiment.report import overview
from offline.output import REPORT, output

if TYPE_CHECKING:
    from feedskew.destination import Destination

_LOG_EVERY_S = 30


def experiment(plan: Plan, design: Design, out: Path, destination: "Destination | None") -> None:
    with output(out) as files, _progress() as progress:
        found = run_experiment(plan, design, files, destination, progress)
    table = overview(found.results)
    terminal.out.print(f"{found.about}\n\n{table.title}:")
    width = max(len(row[0]) for row in (table.columns, *table.rows))
    for name, *cells in (table.columns, *table.rows):
        terminal.out.print(name.ljust(width) + "".join(f" {cell:>9}" for cell in cells))
    terminal.out.print()
    for notice in found.notices:
        terminal.out.print(notice)
    terminal.out.print(
        f"Wrote {out / REPORT}, with results.csv, comparisons.csv and results.duckdb."
    )


@contextmanager
def _progress() -> Iterator[Progress]:
    """A bar on a terminal, and elsewhere a line now and then."""
    columns = bars.TextColumn("{task.description}"), bars.BarColumn(), bars.TimeElapsedColumn()
    is_terminal, logged = terminal.err.is_terminal, time.monotonic()
    with bars.Progress(
        *columns,
        console=terminal.err,
        transient=True,
        disable=not is_terminal,
        redirect_stdout=False,
    ) as bar:
        task = bar.add_task("", total=None)

        def show(stage: str, done: int, total: int | None) -> None:
            nonlocal logged
            text = stage + f": {done:,}" * bool(done or total) + (f" of {total:,}" if total else "")
            bar.update(task, description=text, completed=done if total else None, total=total)
            if not is_terminal and time.monotonic() > logged + _LOG_EVERY_S:
                logged = time.monotonic()
                terminal.err.print(text)

        yield show
