"""The rankers that need no training."""

from typing import Any

import numpy as np

from monitors.arrays import Floats, Ints, Keys
from monitors.ids import scramble
from monitors.native import kernel
from replay.rankers.base import Ranker, Setup
from replay.rankers.batches import Numbers, Sessions
from replay.rankers.selection import as_gains

_DAY_MS = 86_400_000


class Chronological(Ranker):
    """Newest first. A post scores 1 when it is new and a half when it is a day old."""

    def score(self, sessions: Sessions) -> Floats:
        scores = np.empty(len(sessions.post))
        _freshness(sessions.starts, sessions.time_ms, sessions.post, sessions.posts.time_ms, scores)
        return scores


class Random(Ranker):
    """A seeded shuffle. A session's order does not depend on the batch that it comes in."""

    def score(self, sessions: Sessions) -> Floats:
        seed = np.random.default_rng(self.setup.seed).integers(1 << 63, size=1, dtype=np.uint64)
        scores = np.empty(len(sessions.post))
        _uniform(seed, sessions.viewer, sessions.time_ms, sessions.starts, sessions.post, scores)
        return scores


class Popularity(Ranker):
    """Most reposts first; by the author's followers where the posts have no counts."""

    def score(self, sessions: Sessions) -> Floats:
        reposts = sessions.posts.reposts
        if reposts is None:
            counts = self.setup.followers.take(sessions.author)
        else:
            counts = reposts.take(sessions.post)
        return np.log1p(counts, dtype=np.float64)


class ScoreColumn(Ranker):
    """By a column of the posts, highest first. An empty cell comes last."""

    def __init__(self, setup: Setup, column: str) -> None:
        super().__init__(setup)
        self.columns = (column,)

    def score(self, sessions: Sessions) -> Floats:
        return as_gains(sessions, sessions.posts.columns[self.columns[0]].take(sessions.post))


@kernel
def _freshness(starts: Ints, now_ms: Ints, post: Numbers, posted_ms: Ints, scores: Floats) -> None:
    for session in range(len(now_ms)):
        for candidate in range(starts[session], starts[session + 1]):
            age_ms = max(now_ms[session] - posted_ms[post[candidate]], 0)
            scores[candidate] = _DAY_MS / (_DAY_MS + age_ms)


@kernel
def _uniform(
    seed: Keys, viewer: Numbers, time_ms: Ints, starts: Ints, post: Numbers, scores: Floats
) -> None:
    for session in range(len(viewer)):
        stream = _mixed(_mixed(seed[0], viewer[session]), time_ms[session])
        for candidate in range(starts[session], starts[session + 1]):
            scores[candidate] = (_mixed(stream, post[candidate]) >> np.uint64(11)) * 2.0**-53


@kernel
def _mixed(state: Any, number: int) -> Any:
    return scramble(state ^ scramble(np.uint64(number)))
