"""`feedskew monitor`."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

from feedskew.commands import terminal
from feedskew.history_run import HistoryRun
from feedskew.plan import Plan
from feedskew.results import ResultFiles
from feedskew.stream_run import StreamRun
from feedskew.summary import Summary
from feedskew.web.server import serving
from feedskew.web.status import status_routes
from feedskew.web.viewers import viewer_routes
from monitors.drift.alert import announcement
from monitors.errors import FeedskewError
from monitors.local import Published


def announce(published: Published) -> None:
    for alert in published.alerts:
        terminal.out.print(announcement(alert), style=None if alert.resolved_ms else "red")


def monitor(
    impressions: Sequence[str],
    plan: Plan,
    out: Path,
    per_viewer: bool,
    listen: str | None,
    watch: Sequence[str],
    speed: float | None,
) -> None:
    is_stream = "-" in impressions
    if is_stream and (len(impressions) > 1 or speed):
        raise FeedskewError("Standard input (-) is read alone, as it comes: no files, no --speed.")
    files = ResultFiles(out, followed=is_stream)
    if is_stream:
        read = partial(os.read, sys.stdin.fileno())
        present(StreamRun(read, plan, files.keep, per_viewer, watch), files, listen)
    else:
        present(HistoryRun(list(impressions), plan, per_viewer, watch, speed), files, listen)


def present(
    run: HistoryRun | StreamRun,
    files: ResultFiles,
    listen: str | None,
    narrate: Callable[[Published], None] = announce,
) -> None:
    """Run to the end, with progress, result files and a summary; then go on serving, if asked."""
    local = run.monitor
    summary = Summary(local, run.plan.notes)
    with ExitStack() as stack:
        stack.enter_context(_terminate_as_interrupt())
        if listen:
            routes = status_routes(lambda: local.status)
            routes |= viewer_routes(local.study, lambda names: (local.viewers(names), {}), listen)
            url = stack.enter_context(serving(listen, routes))
            terminal.err.print(f"Serving the live page at {url}/ and metrics at {url}/metrics")
        is_whole = False
        # Ctrl-C is how a stream ends, so its windows are kept. Half a file's are not.
        with (
            files.writing(local.nothing),
            terminal.progress(run.rows) as show,
            suppress(*[KeyboardInterrupt] * isinstance(run, StreamRun)),
        ):
            for published in run:
                if published:
                    files.write(published)
                    summary.add(published)
                    narrate(published)
                show(int(local.intake.outcomes.sum()))
            is_whole = True
        terminal.out.print(summary)
        terminal.out.print(f"\nWrote {', '.join(str(files.folder / name) for name in files.paths)}")
        if is_whole and isinstance(run, StreamRun):
            run.check()
        if is_whole and listen:
            terminal.err.print("Still serving the last window. Press Ctrl-C to stop.")
            with suppress(KeyboardInterrupt):
                threading.Event().wait()


@contextmanager
def _terminate_as_interrupt() -> Iterator[None]:
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)
