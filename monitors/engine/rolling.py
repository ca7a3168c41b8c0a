"""Rolling windows: impressions wait for their first window, count, and leave after their last."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pyarrow as pa

from monitors.arrays import Bools, Ints, Slots
from monitors.engine.chunk import Chunk
from monitors.engine.roster import Roster
from monitors.engine.tally import Tally
from monitors.engine.viewer_table import viewer_table
from monitors.ids import run_edges
from monitors.rows import Rows
from monitors.study import Study
from monitors.sums import Sums
from monitors.windows import DAWN


@dataclass(frozen=True)
class Closed:
    """One closed window, or a run of empty ones: those after `after`, up to `window`."""

    after: int
    window: int
    sums: Sums
    step_sums: Sums
    """The same over the last step alone, without late impressions."""


class Engine:
    """Work for an impression is constant: it is counted once and uncounted once."""

    def __init__(self, study: Study, last_closed: int = DAWN) -> None:
        self.study = study
        self.last_closed = last_closed
        self.impressions_held = self._chunk_bytes = 0
        self._windows = study.settings.windows
        self._roster = Roster()
        self._start_tallies()
        self._waiting: dict[int, dict[int, list[Chunk]]] = defaultdict(lambda: defaultdict(list))
        """By first window, then by step."""
        self._counted: dict[int, list[Chunk]] = defaultdict(list)
        """By step."""

    @property
    def viewers_held(self) -> int:
        return len(self._roster)

    @property
    def nbytes(self) -> int:
        tallies = {self._tally, self._step_tally}
        return self._chunk_bytes + self._roster.nbytes + sum(tally.nbytes for tally in tallies)

    @property
    def next_busy_window(self) -> int | None:
        """The first open window that has an impression."""
        return self.last_closed + 1 if self._counted else min(self._waiting, default=None)

    def add(self, rows: Rows, first_windows: Ints, among: Bools | bool = True) -> None:
        """Take the counted rows, given each page's first window, as `Rows.arrive` tells it."""
        sizes = rows.on_each_page(rows.counted)
        chosen = np.flatnonzero((sizes > 0) & among)
        if not len(chosen):
            return
        if first_windows[chosen].min() <= self.last_closed:
            raise AssertionError("a row's first window is closed already")
        slots, chosen = _by_slot(self._roster.admit(rows.pages, chosen), chosen)
        first, steps = first_windows[chosen], rows.pages.time_ms[chosen] // self._windows.step_ms
        lateness = first - steps - 1
        groups = (first - first.min()) * (lateness.max() + 1) + lateness
        if groups.min() < groups.max():
            order = np.argsort(groups.astype(np.min_scalar_type(groups.max())), kind="stable")
            chosen, slots, groups = chosen[order], slots[order], groups[order]

        # Within a group order does not matter, so each viewer's pages become one.
        is_last = np.append((slots[:-1] != slots[1:]) | (groups[:-1] != groups[1:]), True)
        if not is_last.all():
            self._roster.release(slots[~is_last])
        ends = np.cumsum(sizes[chosen], dtype=np.uint32)
        whole = Chunk.of(rows, chosen, slots[is_last], ends[is_last])
        self._hold(whole, 1)
        chosen = chosen[is_last]
        for start, stop in pairwise(run_edges(groups[is_last]).tolist()):
            step = int(rows.pages.time_ms[chosen[start]]) // self._windows.step_ms
            waiting = self._waiting[int(first_windows[chosen[start]])][step]
            whole.part(start, stop).append_to(waiting)
        self._count_waiting()

    def close(self, through: int, is_last: bool = False) -> Iterator[Closed]:
        """Close the windows up to `through`. While one is yielded, `viewers` describes it.

        If `through` is the last of the input, it stays as it is, for viewers to be looked up in.
        """
        while self.last_closed < through:
            after = self.last_closed
            if self._counted:
                window = after + 1
                is_tumbling = self._tally is self._step_tally
                sums = self._tally.sums()
                step_sums = sums if is_tumbling else self._step_tally.sums()
                yield Closed(after, window, sums, step_sums)
                if is_last and window == through:
                    return
                self._expire(window - self._windows.span)
            else:
                window = min(through, min(self._waiting, default=through + 1) - 1)
                nothing = Sums.empty(len(self.study.traits))
                yield Closed(after, window, nothing, nothing)
            self.last_closed = window
            self._count_waiting()

    def viewers(self, names: pa.StringArray | None = None, counts: Sequence[str] = ()) -> pa.Table:
        """The measures of all viewers, or of those named, in the first window not yet closed."""
        end_ms = self._windows.end_ms(self.last_closed + 1) if self._counted else 0
        return viewer_table(self.study, self._roster, self._tally, end_ms, names, counts)

    def _start_tallies(self) -> None:
        self._tally = self._step_tally = Tally(self.study, self._roster)
        if self._windows.span > 1:
            self._step_tally = Tally(self.study, self._roster)

    def _hold(self, chunk: Chunk, sign: int) -> None:
        self.impressions_held += sign * len(chunk.authors)
        self._chunk_bytes += sign * chunk.nbytes

    def _count_waiting(self) -> None:
        for step, chunks in self._waiting.pop(self.last_closed + 1, {}).items():
            for chunk in chunks:
                self._tally.count(chunk, 1)
                if step == self.last_closed and self._step_tally is not self._tally:
                    self._step_tally.count(chunk, 1)
                chunk.append_to(self._counted[step])

    def _expire(self, step: int) -> None:
        self._step_tally.clear()
        for chunk in self._counted.pop(step, ()):
            if self._tally is not self._step_tally:
                self._tally.count(chunk, -1)
            self._roster.release(chunk.slots)
            self._hold(chunk, -1)
        if self._roster.is_sparse:
            self._compact()

    def _compact(self) -> None:
        """Most viewers have left: number the rest anew, and count them into smaller tallies."""
        renumbered = self._roster.compact()
        for by_step in (self._counted, *self._waiting.values()):
            for chunks in by_step.values():
                for chunk in chunks:
                    chunk.slots[:] = renumbered[chunk.slots]
        self._start_tallies()
        for chunks in self._counted.values():
            for chunk in chunks:
                self._tally.count(chunk, 1)


def _by_slot(slots: Slots, pages: Ints) -> tuple[Slots, Ints]:
    """Sorted as one number, which is several times faster than `argsort`."""
    both = np.sort(slots.astype(np.int64) << 32 | pages)
    return (both >> 32).astype(np.uint32), both & 0xFFFFFFFF
