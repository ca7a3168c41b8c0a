"""`feedskew collect`."""

import logging
import os
import sqlite3
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from feedskew.commands import terminal
from feedskew.commands.follow_tables import FollowTables
from feedskew.commands.service import log_to_terminal, stop_signal
from monitors.errors import FeedskewError
from streams.cluster import Cluster
from streams.collect.account import Viewer
from streams.collect.journal import Journal
from streams.collect.kafka_sink import KafkaSink
from streams.collect.polling import Poller, total
from streams.collect.sinks import FileSink, Sink
from streams.live import prepare_live

log = logging.getLogger(__name__)

_TICK_S = 0.1


@dataclass(frozen=True)
class Collection:
    platform: str
    destination: Path | Cluster
    partitions: int | None
    state: Path | None
    every_s: float | None
    """None polls once."""
    tables: FollowTables

    def state_file(self) -> Path:
        """By default, one that the same destination finds again from any folder."""
        if self.state:
            return self.state
        if isinstance(to := self.destination, Path):
            return Path(f"{to}-state")
        home = Path(os.getenv("XDG_STATE_HOME") or Path.home() / ".local" / "state")
        return home / "feedskew" / f"{self.platform}-{to.pipeline}-state"


@contextmanager
def needing_extra(platform: str, package: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise FeedskewError(
            f"collect {platform} needs {package}, and {error.name} is not installed. Run: "
            f"pip install '.[{platform}]' in feedskew's folder."
        ) from error


def collect(collection: Collection, viewers: Callable[[Journal], Sequence[Viewer]]) -> None:
    log_to_terminal()
    tables, state = collection.tables, collection.state_file()
    _require_distinct(collection.destination, state, tables.follows, tables.accounts)
    try:
        with ExitStack() as stack:
            sink, journal = _open(collection, state, stack)
            journal.recover(sink)
            stop = stack.enter_context(stop_signal())
            pollers = [
                Poller(viewer, journal, sink, collection.every_s, tables.are_wanted, stop)
                for viewer in viewers(journal)
            ]
            log.info("Collecting to %s. The state is in %s.", sink.name, state)
            _watch(pollers, stop, lambda: tables.write(journal))
            fatal = next((poller.fatal for poller in pollers if poller.fatal), None)
            failed = [] if stop.is_set() else [poller.fault for poller in pollers if poller.fault]
        if fatal:
            raise fatal
    except (OSError, sqlite3.Error) as error:
        raise FeedskewError(
            f"Cannot write: {error}. Check the path and the free space, then start again."
        ) from error
    terminal.out.print(f"Collected {total(pollers, 'impressions'):,} impressions to {sink.name}.")
    if unreadable := total(pollers, "unreadable"):
        terminal.out.print(f"Left out {unreadable:,} entries that name no post or author.")
    if failed:
        raise FeedskewError(f"{len(failed)} of {len(pollers)} accounts failed. {failed[0]}.")


def _require_distinct(*places: object) -> None:
    files = [place.resolve() for place in places if isinstance(place, Path)]
    if len({*files}) < len(files):
        raise FeedskewError("--out, --state and each --write option need a file of their own.")


def _open(collection: Collection, state: Path, stack: ExitStack) -> tuple[Sink, Journal]:
    if isinstance(to := collection.destination, Path):
        file = FileSink(to)
        journal = stack.enter_context(closing(Journal(state)))
        if journal.is_new and to.stat().st_size:
            log.warning("%s has pages, but %s is new: the first poll may repeat some.", to, state)
        return file, journal
    prepare_live(to, collection.partitions)
    journal = stack.enter_context(closing(Journal(state)))
    sink = KafkaSink(to, journal.identity)
    stack.callback(sink.close)
    stack.callback(journal.close)  # before the sink, to let a delivery end
    return sink, journal


def _watch(pollers: Sequence[Poller], stop: threading.Event, write: Callable[[], None]) -> None:
    """Until all have ended. The tables are written once every account has had its turn."""
    for poller in pollers:
        poller.start()
    written, is_running = 0, True
    while is_running:
        is_running = not stop.wait(_TICK_S) and any(poller.is_alive() for poller in pollers)
        fetched = total(pollers, "follow_lists")
        if fetched > written and (not is_running or all(poller.rounds for poller in pollers)):
            write()
            written = fetched
