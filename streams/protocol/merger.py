"""The one partition of `NAME.summaries`: summaries in, whole windows out."""

from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

from monitors.sums import Sums
from monitors.windows import DAWN
from streams.protocol.messages import Entry, PackedSums, Summary, Takeover


class _Held(NamedTuple):
    offset: int
    summary: Summary


class Merger:
    """Takes windows in order, with no time-out: a slow partition is waited for."""

    def __init__(self, partitions: int, latest: Entry | None) -> None:
        self._partitions = partitions
        self._done = latest.window if latest else DAWN
        self._held: dict[str, list[deque[_Held]]] = {}
        """By digest of the labels, then by partition, in the order of the log."""
        self._labels: dict[int, str] = {}

    @property
    def label_versions(self) -> int:
        return max(len(set(self._labels.values())), 1)

    def take(self, offset: int, message: Summary | Takeover | None) -> Iterator[Entry]:
        """Each entry's rows must be published before the entry goes into the ledger."""
        if message is None or not 0 <= message.partition < self._partitions:
            return
        self._labels[message.partition] = message.labels
        if isinstance(message, Takeover) or message.window <= self._done:
            return
        queues = self._held.setdefault(message.labels, [deque() for _ in range(self._partitions)])
        queues[message.partition].append(_Held(offset, message))
        while parts := self._first_full_set():
            # A summary may stand for a run of empty windows; the shortest run is done.
            self._done = min(part.window for part in parts)
            self._drop_done()
            waiting = (
                queue[0].offset for queues in self._held.values() for queue in queues if queue
            )
            yield _merged(parts, self._done, min(waiting, default=offset + 1))

    def _first_full_set(self) -> list[Summary]:
        """The first set in the log that covers the next window on every partition."""
        full_sets = []
        for queues in self._held.values():
            parts = [
                next((h for h in queue if h.summary.after <= self._done < h.summary.window), None)
                for queue in queues
            ]
            if all(parts):
                full_sets.append([part for part in parts if part])
        first = min(full_sets, key=lambda parts: max(part.offset for part in parts), default=[])
        return [part.summary for part in first]

    def _drop_done(self) -> None:
        for labels, queues in [*self._held.items()]:
            for queue in queues:
                while queue and queue[0].summary.window <= self._done:
                    queue.popleft()
            if not any(queues):
                del self._held[labels]


def _merged(parts: list[Summary], window: int, summaries_resume: int) -> Entry:
    traits = len(parts[0].prevalence)
    last_broken_window = max(part.last_broken_window for part in parts)

    def total(packed: list[PackedSums]) -> PackedSums:
        sums = [part.unpacked(traits) for part in packed] if window > last_broken_window else []
        return PackedSums.of(Sums.merged(sums, traits))

    return Entry(
        window=window,
        labels=parts[0].labels,
        prevalence=parts[0].prevalence,
        sums=total([part.sums for part in parts]),
        step_sums=total([part.step_sums for part in parts]),
        last_broken_window=last_broken_window,
        offsets=[part.offsets for part in parts],
        summaries_resume=summaries_resume,
    )
