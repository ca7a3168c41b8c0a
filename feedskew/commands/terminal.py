"""Results go to standard output; progress, warnings and errors go to standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn

out = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
err = Console(markup=False, highlight=False, emoji=False, stderr=True)


@contextmanager
def progress(total: int | None) -> Iterator[Callable[[int], None]]:
    """Gives a function to call with the impressions done. Only a terminal shows the bar."""
    count = TextColumn("{task.completed:,.0f} impressions")
    columns = BarColumn(), count, TimeRemainingColumn()
    with Progress(
        *columns, console=err, transient=True, disable=not err.is_terminal, redirect_stdout=False
    ) as bar:
        task = bar.add_task("", total=total)
        yield lambda done: bar.update(task, completed=done)
