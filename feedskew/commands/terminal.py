"""Results go to standard output; progress, warnings and errors go to standard error."""

import textwrap
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn

if TYPE_CHECKING:
    from dashboards.report import Report

out = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
err = Console(markup=False, highlight=False, emoji=False, stderr=True)


def print_findings(report: "Report") -> None:
    """The sentences of a report's first section."""
    from dashboards.report import Bullets, Heading

    def show(text: str, style: str = "", bullet: str = "") -> None:
        printable = "".join(letter if letter.isprintable() else "?" for letter in text)
        lines = textwrap.wrap(printable, min(out.width, 100) - len(bullet), break_on_hyphens=False)
        out.print(bullet + f"\n{' ' * len(bullet)}".join(lines), style=style)

    show(report.subtitle)
    for block in report.sections[0].blocks:
        if isinstance(block, Bullets):
            for item in block.items:
                show(item, bullet="- ")
        elif isinstance(block, str | Heading):
            out.print()
            show(*(block.text, "bold") if isinstance(block, Heading) else (block,))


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
