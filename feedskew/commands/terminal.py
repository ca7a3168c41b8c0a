"""Results go to standard output; progress, warnings and errors go to standard error."""

import textwrap
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn

if TYPE_CHECKING:
    from dashboards.report import Report

_LOG_EVERY_S = 30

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


def print_table(rows: Sequence[Sequence[str]]) -> None:
    """Names to the left, and numbers to the right."""
    first, *others = (max(map(len, column)) for column in zip(*rows, strict=True))
    for name, *cells in rows:
        out.print("  ".join([name.ljust(first), *map(str.rjust, cells, others)]))


@contextmanager
def stages() -> Iterator[Callable[[str, int, int | None], None]]:
    """Gives a function to call with what is being done, how much is done, and out of how much.

    A terminal shows a bar, and a log gets a line now and then.
    """
    columns = TextColumn("{task.description}"), BarColumn(), TimeRemainingColumn()
    logged = time.monotonic()
    with Progress(
        *columns, console=err, transient=True, disable=not err.is_terminal, redirect_stdout=False
    ) as bar:
        task = bar.add_task("", total=None)

        def show(stage: str, done: int, total: int | None) -> None:
            nonlocal logged
            text = stage + f": {done:,}" * bool(done or total) + (f" of {total:,}" if total else "")
            bar.update(task, description=text, completed=done, total=total)
            if total and not err.is_terminal and time.monotonic() > logged + _LOG_EVERY_S:
                logged = time.monotonic()
                err.print(text)

        yield show


@contextmanager
def progress(total: int | None) -> Iterator[Callable[[int], None]]:
    """Gives a function to call with the impressions done."""
    with stages() as show:
        yield lambda done: show("Impressions", done, total)
