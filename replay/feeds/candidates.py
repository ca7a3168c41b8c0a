"""A session's candidates: the newest unread posts from within two follows of its viewer."""

import numpy as np

from monitors.arrays import Bools, Ints
from monitors.native import kernel
from replay.feeds.world import Visits, World
from replay.rankers.batches import Numbers


class CandidateFinder:
    """Follows each author's chain of posts backwards, so the cost is that of the viewer's reach."""

    def __init__(self, world: World, limit: int) -> None:
        self._world, self._limit = world, limit
        self._posts = 0
        self._latest = np.full(world.graph.accounts, -1, np.int32)
        self._account_marks = np.zeros(world.graph.accounts, np.bool_)
        self._post_marks = np.zeros(len(world.previous), np.bool_)
        self._stride = len(world.previous) // len(world.ticks) + 1

    def find(self, visits: Visits, read_starts: Ints, read: Numbers) -> tuple[Ints, Numbers]:
        """`starts` and `post` for the next tick, given the posts that each viewer has read."""
        world, fresh = self._world, np.arange(self._posts, visits.posts, dtype=np.int32)
        np.maximum.at(self._latest, world.posts.author[fresh], fresh)
        self._posts = visits.posts
        starts = np.zeros(len(visits.viewer) + 1, np.int64)
        found = np.empty(len(visits.viewer) * self._limit + self._stride, np.int32)
        _find(
            (world.graph.starts, world.graph.followed, self._account_marks),
            (self._latest, world.previous, self._post_marks),
            (visits.viewer, read_starts, read),
            (self._limit, self._stride),
            np.empty(world.graph.accounts + 1, np.int32),
            starts,
            found,
        )
        return starts, found[: starts[-1]]


@kernel
def _find(
    graph: tuple[Ints, Numbers, Bools],
    chains: tuple[Numbers, Numbers, Bools],
    sessions: tuple[Numbers, Ints, Numbers],
    sizes: tuple[int, int],
    cursors: Numbers,
    starts: Ints,
    found: Numbers,
) -> None:
    latest, previous, is_read = chains
    viewer, read_starts, read = sessions
    for session in range(len(viewer)):
        reach = cursors[: _reach(viewer[session], graph[0], graph[1], graph[2], cursors)]
        for place in range(len(reach)):
            reach[place] = latest[reach[place]]
        own = read[read_starts[session] : read_starts[session + 1]]
        _mark(is_read, own, True)
        count = _newest(reach, previous, is_read, sizes[0], sizes[1], found[starts[session] :])
        _mark(is_read, own, False)
        starts[session + 1] = starts[session] + count


@kernel
def _reach(viewer: int, starts: Ints, followed: Numbers, is_listed: Bools, out: Numbers) -> int:
    """Lists the accounts that the viewer follows and those that they follow, each once."""
    is_listed[viewer], count = True, 0
    direct = followed[starts[viewer] : starts[viewer + 1]]
    for hop in range(-1, len(direct)):
        source = viewer if hop < 0 else direct[hop]
        for account in followed[starts[source] : starts[source + 1]]:
            out[count] = account
            count += not is_listed[account]
            is_listed[account] = True
    _mark(is_listed, out[:count], False)
    is_listed[viewer] = False
    return count


@kernel
def _newest(
    cursors: Numbers, previous: Numbers, is_read: Bools, limit: int, stride: int, out: Numbers
) -> int:
    """Goes back `stride` rows of the posts at a time, until it has enough or there are no more."""
    count = 0
    while count < limit:
        top = -1
        for place in range(len(cursors)):
            top = max(top, cursors[place])
        if top < 0:
            break
        floor, before = max(top - stride + 1, 0), count
        for place in range(len(cursors)):
            while cursors[place] >= floor:
                out[count] = cursors[place]
                count += not is_read[cursors[place]]
                cursors[place] = previous[cursors[place]]
        if count > limit:
            _keep_highest(out[before:count], limit - before, floor, top)
    return min(count, limit)


@kernel
def _keep_highest(posts: Numbers, wanted: int, low: int, high: int) -> None:
    """Moves the `wanted` highest to the front, by bisecting for the lowest of them."""
    while low < high:
        middle, above = (low + high + 1) // 2, 0
        for place in range(len(posts)):
            above += posts[place] >= middle
        low, high = (middle, high) if above >= wanted else (low, middle - 1)
    kept = 0
    for place in range(len(posts)):
        posts[kept] = posts[place]
        kept += posts[kept] >= low


@kernel
def _mark(marks: Bools, numbers: Numbers, value: bool) -> None:
    for number in numbers:
        marks[number] = value
