"""Runs the engine over queries that each hold whole viewers."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from threading import Lock

import duckdb
import numpy as np
import pyarrow as pa

from monitors.cores import THREADS
from monitors.engine import Engine
from monitors.rows import Pages, Rows
from monitors.study import Study
from monitors.sums import Sums
from monitors.windows import DAWN
from offline.output import stream
from replay.readers.database import BATCH_ROWS

_MAX_THREADS = 4


def measure(
    database: duckdb.DuckDBPyConnection,
    queries: Sequence[str],
    study: Study,
    keep: Callable[[pa.Table], None],
    last_window: int | None = None,
) -> list[tuple[int, Sums]]:
    """Give each window's end and sums, and hand the viewers' rows to `keep`, a part at a time.

    A query has `time`, `arrival`, `feed`, `viewer`, `author_key` and the labels.
    """
    parts: dict[int, list[Sums]] = defaultdict(list)
    traits, lock = len(study.traits), Lock()

    def measure_one(query: str) -> None:
        engine, last = _loaded(database, query, study)
        viewers: list[pa.Table] = []
        for closed in engine.close(last if last_window is None else last_window, is_last=True):
            if closed.sums.feeds:
                viewers.append(engine.viewers(counts=["labelled_authors"]))
                with lock:
                    parts[closed.window] = [
                        Sums.merged([*parts[closed.window], closed.sums], traits)
                    ]
                    if sum(map(len, viewers)) > BATCH_ROWS:
                        keep(pa.concat_tables(viewers))
                        viewers = []
        if viewers:
            with lock:
                keep(pa.concat_tables(viewers))

    keep(Engine(study).viewers(counts=["labelled_authors"]))  # no rows, but all the columns
    pool = ThreadPoolExecutor(min(THREADS, _MAX_THREADS))
    try:
        list(pool.map(measure_one, queries))
    finally:
        pool.shutdown(cancel_futures=True)
    return [(study.settings.windows.end_ms(window), parts[window][0]) for window in sorted(parts)]


def _loaded(database: duckdb.DuckDBPyConnection, query: str, study: Study) -> tuple[Engine, int]:
    """An engine with all of a query's rows waiting in it, and the first window of the last."""
    engine, last = Engine(study), DAWN
    labels = [f"label_{trait}" for trait in range(len(study.traits))]
    chosen = ", ".join(["time, arrival, feed, viewer, author_key", *labels])
    for batch in stream(database, f"SELECT {chosen} FROM ({query})"):
        arrival_ms, authors = np.asarray(batch["arrival"]), np.array(batch["author_key"])
        pages = Pages.of(batch, arrival_ms)
        rows = Rows(
            pages,
            authors,
            account=None,
            labels=np.column_stack([batch[label] for label in labels]),
            followed=study.follows.contains(pages.by_row(pages.viewer_key), authors),
            outcome=np.zeros(len(batch), np.uint8),
        )
        first_windows = study.settings.windows.first_after(arrival_ms[pages.starts])
        engine.add(rows, first_windows)
        last = int(first_windows.max(initial=last))
    return engine, last
