"""The agent-based model: one ranker at work in a world, tick by tick."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from monitors.arrays import Bools, Ints
from monitors.hashtable import Numbering
from replay.feeds.candidates import CandidateFinder
from replay.feeds.world import World
from replay.rankers.base import Ranker
from replay.rankers.batches import (
    UNLABELLED,
    Exposure,
    Feedback,
    Feeds,
    Labels,
    Numbers,
    Posts,
    Sessions,
    starts_of,
)

CANDIDATES = 1_000
WINDOW_TICKS = 24
LIKE_SAME, LIKE_OTHER = 0.20, 0.05


@dataclass(frozen=True)
class Tick:
    sessions: Sessions
    feeds: Feeds
    feedback: Feedback
    """By pick, with likes as the engagement."""
    is_new_pair: Bools
    """By pick: the viewer had not seen that author since the window began."""


def simulate(
    world: World,
    labels: Labels,
    prevalence: float,
    ranker: Ranker,
    length: int,
    random: np.random.Generator,
    candidates: int = CANDIDATES,
) -> Iterator[Tick]:
    finder, read = CandidateFinder(world, candidates), _Lists()
    likes = np.zeros(len(world.previous))
    for number, visits in enumerate(world.ticks):
        if number % WINDOW_TICKS == 0:
            pairs, seen = Numbering(), _Lists()
        so_far = slice(visits.posts)
        posts = Posts(world.posts.time_ms[so_far], world.posts.author[so_far], likes[so_far])
        found = finder.find(visits, *read.of(visits.viewer))
        sessions = Sessions(visits.viewer, visits.time_ms, *found, posts)
        exposure = None
        if ranker.uses_trait:
            exposure = Exposure(labels, np.full(len(sessions), prevalence), *seen.of(visits.viewer))
        feeds = ranker.pick(sessions, ranker.score(sessions), length, exposure)

        post, viewer = sessions.post[feeds.picks], visits.viewer.repeat(feeds.sizes)
        author = posts.author[post]
        is_alike = (labels[viewer] == labels[author]) & (labels[author] != UNLABELLED)
        liked = random.random(len(post)) < np.where(is_alike, LIKE_SAME, LIKE_OTHER)
        is_new_pair = pairs.add(
            viewer.astype(np.uint64) << np.uint64(32) | author.astype(np.uint64)
        )
        tick = Tick(sessions, feeds, Feedback(viewer, author, liked), is_new_pair)
        yield tick

        read.extend(visits.viewer, feeds.starts, post)
        if ranker.uses_trait:
            seen.extend(visits.viewer, starts_of(is_new_pair)[feeds.starts], author[is_new_pair])
        np.add.at(likes, post[liked], 1.0)
        if number + 1 < len(world.ticks):
            ranker.learn(tick.feedback)


class _Lists:
    """A growing list of numbers for each viewer, taken and given in ragged batches."""

    _EMPTY = np.zeros(0, np.int32)

    def __init__(self) -> None:
        self._lists: dict[int, Numbers] = {}

    def of(self, viewers: Numbers) -> tuple[Ints, Numbers]:
        lists = [self._lists.get(viewer, self._EMPTY) for viewer in viewers.tolist()]
        return starts_of(np.fromiter(map(len, lists), int)), np.concatenate([self._EMPTY, *lists])

    def extend(self, viewers: Numbers, starts: Ints, numbers: Numbers) -> None:
        for viewer, (start, stop) in zip(viewers.tolist(), pairwise(starts.tolist()), strict=True):
            earlier = self._lists.get(viewer, self._EMPTY)
            self._lists[viewer] = np.concatenate([earlier, numbers[start:stop]])
