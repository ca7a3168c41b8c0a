"""Teaches rankers from an archive's reposts, never ahead of the session that they score."""

from collections import deque
from collections.abc import Mapping
from itertools import pairwise

import numpy as np

from monitors.arrays import Bools, Floats, Ints
from replay.feeds.archive_posts import Stretch
from replay.rankers.base import Ranker
from replay.rankers.batches import Feedback, Numbers, Sessions

SHOWN = 100
"""An archive does not say what was shown. It is taken to be this many of the newest candidates."""


class Tutor:
    """A pair of viewer and author is one number here, so that pairs can be matched."""

    def __init__(self, learners: Mapping[str, Ranker], is_viewer: Bools) -> None:
        self._learners, self._is_viewer, self._accounts = learners, is_viewer, len(is_viewer)
        self._untaught: deque[tuple[int, Ints, list[Ints]]] = deque()
        """By day: its end, the pairs reposted, and those shown and ignored."""
        self._origin: Numbers = np.zeros(0, np.int32)

    def begin(self, stretch: Stretch) -> None:
        if not self._learners:
            return
        self._origin = stretch.origin
        for end_ms, (first, stop) in zip(stretch.end_ms, pairwise(stretch.starts), strict=True):
            author, origin = stretch.posts.author[first:stop], stretch.origin[first:stop]
            rows = self._is_viewer[author] & (origin >= 0)
            pairs = author[rows].astype(np.int64) * self._accounts + origin[rows]
            self._untaught.append((end_ms, pairs, []))

    def scores(self, sessions: Sessions) -> dict[str, Floats]:
        """Batches must come in order, each after the `begin` of its stretch."""
        scores = {name: np.empty(len(sessions.post)) for name in self._learners}
        firsts = np.unique(sessions.time_ms, return_index=True)[1].tolist() if scores else []
        for first, stop in pairwise([*firsts, len(sessions)]):
            rows = slice(sessions.starts[first], sessions.starts[stop])
            day = Sessions(
                sessions.viewer[first:stop],
                sessions.time_ms[first:stop],
                sessions.starts[first : stop + 1] - rows.start,
                sessions.post[rows],
                sessions.posts,
            )
            self._teach_before(int(day.time_ms[0]))
            for name, learner in self._learners.items():
                scores[name][rows] = learner.score(day)
            self._note_ignored(day)
        return scores

    def _teach_before(self, time_ms: int) -> None:
        reposted, ignored = [], []
        while self._untaught[0][0] <= time_ms:
            _, pairs, others = self._untaught.popleft()
            reposted.append(pairs)
            ignored += others
        if any(map(len, reposted + ignored)):
            viewer, author = np.divmod(np.concatenate(reposted + ignored), self._accounts)
            engaged = np.arange(len(viewer)) < sum(map(len, reposted))
            for learner in self._learners.values():
                learner.learn(Feedback(viewer.astype(np.int32), author.astype(np.int32), engaged))

    def _note_ignored(self, day: Sessions) -> None:
        """A post was not ignored if the viewer reposted its first author that day."""
        _, reposted, ignored = self._untaught[0]
        shown = day.whole_feeds().between(0, SHOWN)
        author, origin = day.author[shown.picks], self._origin[day.post[shown.picks]]
        viewer = day.viewer.astype(np.int64).repeat(shown.sizes) * self._accounts
        was_reposted = np.isin(viewer + np.where(origin < 0, author, origin), reposted)
        ignored.append((viewer + author)[~was_reposted])
