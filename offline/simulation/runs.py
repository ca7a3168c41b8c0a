"""Plays every cell of a grid, once for each replicate, on all cores."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyarrow as pa

from monitors.cores import THREADS
from monitors.errors import FeedskewError
from offline.simulation.grid import CELL_COLUMNS, Cell, Grid
from offline.simulation.meter import LABEL_COLUMN, MEASURES, Meter
from offline.simulation.society import Society
from offline.tables import COUNT, REAL
from replay.feeds.labels import Swapped, correlation, draw_labels, swap_to
from replay.feeds.simulation import simulate
from replay.feeds.tables import impression_batch, in_time_order, label_cells
from replay.feeds.world import ACTIVITY, generate_world
from replay.rankers.base import Ranker, Setup
from replay.rankers.batches import POSITIVE
from replay.rankers.registry import make_ranker

# Each kind of chance has its own stream, so that all the cells of a replicate share one world.
_WORLD, _LABELS, _RANKER, _LIKES = range(1, 5)
_MOST_ACCOUNT_TICKS = 2_000_000_000

_COLUMNS = pa.schema(
    CELL_COLUMNS | {"replicate": COUNT, "rho": REAL, "tick": COUNT} | dict.fromkeys(MEASURES, REAL)
)


class Runs:
    def __init__(self, society: Society, grid: Grid) -> None:
        """Whatever can be refused is refused here, before the first run."""
        self.society, self.grid = society, grid
        self.on_tick: Callable[[int], None] = lambda done: None
        """Is told the number of impressions so far."""
        sessions = grid.replicates * grid.ticks * len(society.core) * ACTIVITY
        self.expected_impressions = round(sessions * sum(cell.length for cell in grid.cells))
        self._rows: dict[tuple[Cell, int], list[dict[str, Any]]] = {}
        self._impressions, self._lock, self._is_stopping = 0, threading.Lock(), False
        if society.graph.accounts * grid.ticks > _MOST_ACCOUNT_TICKS:
            raise FeedskewError(
                f"The posts of {society.graph.accounts:,} accounts over {grid.ticks:,} ticks would "
                f"not fit in memory. Keep accounts times --ticks under {_MOST_ACCOUNT_TICKS:,}."
            )
        for name in grid.rankers:
            if columns := self._ranker(name, 0).columns:
                raise FeedskewError(
                    f"The ranker {name} reads the column {columns[0]}, but simulated posts have "
                    "no columns. Use it in feedskew experiment, or leave it out."
                )
        self.first_labels = {share: self._labels(share, 0) for share in grid.prevalences}

    def share(self, prevalence: float) -> float:
        """The `p` of Blocal. Drawn labels come in whole accounts, so it is theirs."""
        if self.society.labels is not None:
            return prevalence
        return float((self.first_labels[prevalence].labels == POSITIVE).mean())

    def live(self) -> Iterator[pa.RecordBatch]:
        """Plays the first replicate of all cells side by side, and gives each tick's feeds."""
        plays = [self._play(cell, 0) for cell in self.grid.cells]
        with self._pool() as pool:
            for _ in range(self.grid.ticks):
                yield in_time_order(pool.map(next, plays))

    def finish(self) -> pa.Table:
        """Plays what is left. The result has a row for each cell, replicate and tick."""
        keys = [(cell, n) for cell in self.grid.cells for n in range(self.grid.replicates)]
        left = [key for key in keys if key not in self._rows]
        with self._pool() as pool:
            # Backwards, since the slow rankers are listed late and should start early.
            for run in as_completed([pool.submit(self._complete, *key) for key in left[::-1]]):
                run.result()
        return pa.Table.from_pylist([row for key in keys for row in self._rows[key]], _COLUMNS)

    def _complete(self, cell: Cell, replicate: int) -> None:
        for _ in self._play(cell, replicate):
            if self._is_stopping:
                return

    def _play(self, cell: Cell, replicate: int) -> Iterator[pa.RecordBatch]:
        society, grid = self.society, self.grid
        labels, rho, _ = self._labels(cell.prevalence, replicate)
        share = self.share(cell.prevalence)
        world = generate_world(
            society.graph, society.core, grid.ticks, self._random(_WORLD, replicate)
        )
        ranker, likes = self._ranker(cell.ranker, replicate), self._random(_LIKES, replicate)
        meter = Meter(share, int(np.count_nonzero(society.graph.followers)))
        cells, key = label_cells(labels), cell._asdict() | {"replicate": replicate + 1, "rho": rho}
        rows = self._rows[cell, replicate] = []
        for tick in simulate(world, labels, share, ranker, cell.length, likes):
            batch = impression_batch(grid.feed(cell), society.ids, tick.sessions, tick.feeds)
            batch = batch.append_column("liked", pa.array(tick.feedback.engaged))
            batch = batch.append_column(LABEL_COLUMN, cells.take(tick.feedback.author))
            rows.append(key | {"tick": len(rows) + 1} | meter.measure(tick, batch))
            with self._lock:
                self._impressions += len(batch)
                self.on_tick(self._impressions)
            yield batch

    def _labels(self, prevalence: float, replicate: int) -> Swapped:
        labels, followers = self.society.labels, self.society.followers
        if labels is None:
            random = self._random(_LABELS, replicate)
            labels = draw_labels(len(followers), prevalence, random)
            if self.grid.rho is not None:
                return swap_to(labels, followers, self.grid.rho, random)
        return Swapped(labels, correlation(labels, followers), at_limit=False)

    def _ranker(self, name: str, replicate: int) -> Ranker:
        society, grid = self.society, self.grid
        seed = int(self._random(_RANKER, replicate).integers(1 << 31))
        setup = Setup(society.followers, seed, society.ids, grid.base, grid.tolerance)
        return make_ranker(name, setup)

    def _random(self, stream: int, replicate: int) -> np.random.Generator:
        return np.random.default_rng([stream, replicate, self.grid.seed])

    @contextmanager
    def _pool(self) -> Iterator[ThreadPoolExecutor]:
        """After an error or Ctrl-C, the runs in progress stop at their next tick."""
        with ThreadPoolExecutor(THREADS) as pool:
            try:
                yield pool
            except BaseException:
                self._is_stopping = True
                pool.shutdown(cancel_futures=True)
                raise
