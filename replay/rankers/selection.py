"""From scores to an order."""

import numpy as np

from monitors.arrays import Floats, Ints
from monitors.native import kernel
from replay.rankers.batches import Feeds, Numbers, Sessions


def best_first(sessions: Sessions, scores: Floats, length: int) -> Feeds:
    """The best `length` candidates of each session. Of equal scores, the newer post leads."""
    feeds = sessions.blank_feeds(length)
    _select(sessions.starts, scores, sessions.post, feeds.starts, feeds.picks)
    return feeds


def as_gains(sessions: Sessions, scores: Floats) -> Floats:
    """Scores of any sign in the same order, with none below 0. NaN comes last."""
    if scores.min(initial=0) >= 0:
        return scores
    filled = sessions.sizes > 0
    lowest = np.fmin.reduceat(scores, sessions.starts[:-1][filled]).repeat(sessions.sizes[filled])
    # Just above 0, so that the lowest score still leads a missing one.
    gains: Floats = np.nan_to_num(scores - np.minimum(lowest, 0) + np.finfo(float).tiny)
    return gains


@kernel
def _select(starts: Ints, scores: Floats, post: Numbers, feed_starts: Ints, picks: Ints) -> None:
    """Keeps the best so far in a heap whose root is the worst of them, then sorts that heap."""
    for session in range(len(starts) - 1):
        heap = picks[feed_starts[session] : feed_starts[session + 1]]
        size, first = len(heap), starts[session]
        if size == 0:
            continue
        for slot in range(size - 1, -1, -1):
            _sink(heap, size, slot, first + size - 1 - slot, scores, post)
        for candidate in range(first + size, starts[session + 1]):
            if _is_worse(heap[0], candidate, scores, post):
                _sink(heap, size, 0, candidate, scores, post)
        for last in range(size - 1, 0, -1):
            moved, heap[last] = heap[last], heap[0]
            _sink(heap, last, 0, moved, scores, post)


@kernel
def _is_worse(one: int, other: int, scores: Floats, post: Numbers) -> bool:
    is_tied = scores[one] == scores[other]
    return bool((scores[one] < scores[other]) | (is_tied & (post[one] < post[other])))


@kernel
def _sink(heap: Ints, size: int, slot: int, candidate: int, scores: Floats, post: Numbers) -> None:
    while 2 * slot + 1 < size:
        child = 2 * slot + 1
        if child + 1 < size:
            child += _is_worse(heap[child + 1], heap[child], scores, post)
        if not _is_worse(heap[child], candidate, scores, post):
            break
        heap[slot], slot = heap[child], child
    heap[slot] = candidate
