"""One session's candidates, best first, as calibration sees them: by side and by author."""

from typing import NamedTuple, Self

import numpy as np

from monitors.arrays import Floats, Ints, Structs
from monitors.native import kernel
from replay.rankers.batches import UNLABELLED, Exposure, Labels, Numbers, Sessions
from replay.rankers.selection import best_first

FREE = 2
"""The side of an author who moves no count: unlabelled, or already seen in the window."""

_PLACE = np.dtype([("side", "i2"), ("is_first", "i2"), ("nth", "i4"), ("next", "i4")], align=True)
_ENTRY = np.dtype([("author", "i4"), ("place", "i4")], align=True)
_NOWHERE = -1


class Lineup(NamedTuple):
    """Scratch space for one session at a time. `NEGATIVE` and `POSITIVE` index the sides."""

    places: Structs
    """By rank: the side, the author's number in it, and the rank of the author's next post."""
    seen: Ints
    """By side: the authors already seen."""
    authors: Ints
    """By side: the other authors, numbered in the order of their best posts."""
    posts: Ints
    """`posts[side, n]` counts the candidates by the first n authors of a side."""
    table: Structs

    @classmethod
    def of(cls, sessions: Sessions, exposure: Exposure) -> Self:
        most = int(sessions.sizes.max(initial=0))
        entries = 4 * (most + int(np.diff(exposure.seen_starts).max(initial=0))) + 4
        seen, authors = np.zeros((2, 2), np.int64)
        posts = np.zeros((3, most + 1), np.int64)
        return cls(np.zeros(most, _PLACE), seen, authors, posts, np.zeros(entries, _ENTRY))


def ranked(sessions: Sessions, scores: Floats) -> Ints:
    """All candidates, best first. Sessions that come in that order are not sorted again."""
    if _is_ranked(sessions.starts, scores, sessions.post):
        return np.arange(len(scores))
    return best_first(sessions, scores, len(scores)).picks


@kernel
def _is_ranked(starts: Ints, scores: Floats, post: Numbers) -> bool:
    for session in range(len(starts) - 1):
        for row in range(starts[session] + 1, starts[session + 1]):
            is_newer_tie = (scores[row] == scores[row - 1]) & (post[row] > post[row - 1])
            if (scores[row] > scores[row - 1]) | is_newer_tie:
                return False
    return True


@kernel
def line_up(lineup: Lineup, order: Ints, author: Numbers, labels: Labels, seen: Numbers) -> None:
    size = 4
    while size < 2 * (len(order) + len(seen)):
        size *= 2
    table, places, posts = lineup.table[:size], lineup.places, lineup.posts
    for slot in range(size):
        table[slot]["author"] = _NOWHERE
    lineup.seen[:] = 0
    lineup.authors[:] = 0
    posts[FREE, 0] = 0
    for account in seen:
        entry = table[_slot(table, account)]
        if entry["author"] != account and labels[account] != UNLABELLED:
            entry["author"], entry["place"] = account, _NOWHERE
            lineup.seen[labels[account]] += 1
    for rank in range(len(order)):
        account, place = author[order[rank]], places[rank]
        side, entry = labels[account], table[_slot(table, account)]
        place["is_first"], place["nth"], place["next"] = 0, 0, _NOWHERE
        if side == UNLABELLED or (entry["author"] == account and entry["place"] == _NOWHERE):
            place["side"] = FREE
            posts[FREE, 0] += 1
            continue
        if entry["author"] == account:
            earlier = places[entry["place"]]
            place["nth"], earlier["next"] = earlier["nth"], rank
        else:
            place["is_first"], place["nth"] = 1, lineup.authors[side]
            lineup.authors[side] += 1
            posts[side, lineup.authors[side]] = 0
        place["side"], entry["author"], entry["place"] = side, account, rank
        posts[side, place["nth"] + 1] += 1
    for side in range(2):
        for nth in range(lineup.authors[side]):
            posts[side, nth + 1] += posts[side, nth]


@kernel
def _slot(table: Structs, account: int) -> int:
    """Where an account is, or would go."""
    slot = (account * 0x9E3779B1 >> 16) & (len(table) - 1)
    while table[slot]["author"] != account and table[slot]["author"] != _NOWHERE:
        slot = (slot + 1) & (len(table) - 1)
    return slot
