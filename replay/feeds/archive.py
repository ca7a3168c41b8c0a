"""Feed sessions rebuilt from an archive: one a viewer and day, of that day's posts by follows."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from monitors.arrays import Ints
from monitors.native import LOOKAHEAD, kernel, prefetch
from replay.feeds.archive_posts import Stretch
from replay.feeds.graph import Graph
from replay.rankers.batches import Numbers, Sessions, starts_of

BATCH_CANDIDATES = 1 << 19
# Each pass over a day's posts fills at most about this many candidates, at 4 bytes each.
_CANDIDATES_AT_ONCE = 1 << 26
_LAST_SECOND_MS = 1000


class SessionBuilder:
    """Hands each post to its author's followers, so an account that is silent costs nothing."""

    def __init__(self, graph: Graph, every_day: bool = False, min_candidates: int = 10) -> None:
        self.viewers = graph.core
        self.viewer_index = np.full(graph.accounts, -1, np.int32)
        """By account: its place in `viewers`."""
        self.viewer_index[self.viewers] = np.arange(len(self.viewers))
        audience = Graph.of(graph.accounts, graph.followed, graph.follower)
        self._audience = audience.starts, self.viewer_index[audience.followed]
        self._every_day, self._min_candidates = every_day, min_candidates
        self.sessions = self.candidates = self.dropped = self.most_candidates = 0
        """`dropped` counts the sessions with too few candidates."""

    def batches(self, stretch: Stretch, size: int = BATCH_CANDIDATES) -> Iterator[Sessions]:
        """By day, then viewer. A session is at its day's last second. Its newest post leads."""
        day, index, sizes = self._census(stretch)
        starts = starts_of(sizes)
        for first, stop in _cuts(starts, 0, len(sizes), _CANDIDATES_AT_ONCE):
            offsets = starts[first:stop] - starts[first]
            post = np.empty(starts[stop] - starts[first], np.int32)
            for own in np.unique(day[first:stop]).tolist():
                today, cursors = day[first:stop] == own, np.full(len(self.viewers), -1)
                cursors[index[first:stop][today]] = offsets[today]
                rows = stretch.starts[own], stretch.starts[own + 1]
                _deliver(*self._audience, stretch.posts.author, *rows, cursors, post)
            for low, high in _cuts(starts, first, stop, size):
                yield Sessions(
                    self.viewers[index[low:high]],
                    stretch.end_ms[day[low:high]] - _LAST_SECOND_MS,
                    starts[low : high + 1] - starts[low],
                    post[starts[low] - starts[first] : starts[high] - starts[first]],
                    stretch.posts,
                )

    def _census(self, stretch: Stretch) -> tuple[Ints, Ints, Ints]:
        """By session: its day, its viewer's index, and the number of its candidates."""
        found = []
        for day, (first, stop) in enumerate(pairwise(stretch.starts)):
            authors, sizes = stretch.posts.author[first:stop], np.zeros(len(self.viewers), np.int64)
            _count(*self._audience, authors, sizes)
            index = np.arange(len(sizes))
            if not self._every_day:
                posters = self.viewer_index[authors]
                index = np.unique(posters[posters >= 0]).astype(np.int64)
            kept = index[sizes[index] >= self._min_candidates]
            self.sessions += len(kept)
            self.candidates += int(sizes[kept].sum())
            self.dropped += len(index) - len(kept)
            self.most_candidates = int(sizes[index].max(initial=self.most_candidates))
            found.append(np.stack([np.full(len(kept), day), kept, sizes[kept]]))
        days, indices, counts = np.concatenate(found, axis=1)
        return days, indices, counts


def _cuts(starts: Ints, first: int, stop: int, size: int) -> Iterator[tuple[int, int]]:
    """Runs of whole sessions, with about equal numbers of candidates, of about `size` at most."""
    parts = -(-(starts[stop] - starts[first]) // size)
    edges = starts.searchsorted(np.linspace(starts[first], starts[stop], parts + 1))
    return pairwise(np.unique(edges).tolist())


@kernel
def _look_ahead(starts: Ints, audience: Numbers, authors: Numbers, far: int, near: int) -> None:
    if 0 <= far < len(authors):
        prefetch(starts, authors[far])
        prefetch(audience, starts[authors[near]])


@kernel
def _count(starts: Ints, audience: Numbers, authors: Numbers, sizes: Ints) -> None:
    for row in range(len(authors)):
        _look_ahead(starts, audience, authors, row + 2 * LOOKAHEAD, row + LOOKAHEAD)
        for viewer in audience[starts[authors[row]] : starts[authors[row] + 1]]:
            sizes[viewer] += 1


@kernel
def _deliver(
    starts: Ints,
    audience: Numbers,
    authors: Numbers,
    first: int,
    stop: int,
    cursors: Ints,
    post: Numbers,
) -> None:
    """A viewer whose cursor is -1 has no session."""
    for row in range(stop - 1, first - 1, -1):
        _look_ahead(starts, audience, authors, row - 2 * LOOKAHEAD, row - LOOKAHEAD)
        for viewer in audience[starts[authors[row]] : starts[authors[row] + 1]]:
            if cursors[viewer] >= 0:
                post[cursors[viewer]] = row
                cursors[viewer] += 1
