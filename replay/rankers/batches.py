"""What rankers are given and give back: flat arrays, with accounts numbered from 0.

A ragged list is one flat array and its `starts`: list `i` is `flat[starts[i]:starts[i + 1]]`.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from monitors.arrays import Bools, Floats, Ints

Numbers = NDArray[np.int32]
"""Of accounts, or of rows in `Posts`."""

Labels = NDArray[np.int8]
POSITIVE, NEGATIVE, UNLABELLED = 1, 0, -1
"""As users' own rankers get them. Each is one less than the engine's code in `monitors.traits`."""


def starts_of(sizes: NDArray[np.integer | np.bool_]) -> Ints:
    starts = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=starts[1:])
    return starts


@dataclass(frozen=True)
class Posts:
    """In time order, oldest first."""

    time_ms: Ints
    author: Numbers
    reposts: Floats | None = None
    """None where the source has no counts. Never NaN."""
    columns: Mapping[str, Floats] = field(default_factory=dict)
    """The score columns that rankers asked for. An empty cell is NaN."""


@dataclass(frozen=True)
class Sessions:
    """A batch of visits to the feed, each with its candidates in any order."""

    viewer: Numbers
    time_ms: Ints
    starts: Ints
    post: Numbers
    """By candidate: its row in `posts`."""
    posts: Posts

    def __len__(self) -> int:
        return len(self.viewer)

    @cached_property
    def sizes(self) -> Ints:
        return np.diff(self.starts)

    @cached_property
    def author(self) -> Numbers:
        """By candidate."""
        return self.posts.author.take(self.post)

    def blank_feeds(self, length: int) -> "Feeds":
        """For a ranker to fill: `length` picks for each session, or as many as it has."""
        starts = starts_of(np.minimum(self.sizes, min(length, len(self.post))))
        return Feeds(starts, np.empty(starts[-1], np.int64))

    def whole_feeds(self) -> "Feeds":
        """Every candidate, in the order given."""
        return Feeds(self.starts, np.arange(len(self.post)))


@dataclass(frozen=True)
class Feeds:
    """One feed for each session of a batch."""

    starts: Ints
    picks: Ints
    """Best first. Each is a place in the batch's candidates, as in `sessions.author[picks]`."""

    @cached_property
    def sizes(self) -> Ints:
        return np.diff(self.starts)

    @cached_property
    def position(self) -> Ints:
        """By pick, from 0."""
        return np.arange(len(self.picks)) - self.starts[:-1].repeat(self.sizes)

    def between(self, first: int, stop: int) -> "Feeds":
        """Of each feed, the positions from `first` up to `stop`."""
        if not first and stop >= self.sizes.max(initial=0):
            return self
        starts = starts_of(sizes := np.clip(self.sizes - first, 0, stop - first))
        places = np.arange(starts[-1]) + (self.starts[:-1] + first - starts[:-1]).repeat(sizes)
        return Feeds(starts, self.picks[places])


@dataclass(frozen=True)
class Exposure:
    """What a ranker that uses the trait knows about a batch of sessions."""

    labels: Labels
    """By account."""
    target: Floats
    """By session: the share of positive authors to aim for."""
    seen_starts: Ints
    seen: Numbers
    """For each session, the distinct authors that its viewer has already seen in the window."""

    @classmethod
    def fresh(cls, labels: Labels, target: Floats) -> "Exposure":
        """For sessions that each open a window."""
        return cls(labels, target, np.zeros(len(target) + 1, np.int64), np.zeros(0, np.int32))


@dataclass(frozen=True)
class Feedback:
    """One row for each post shown to a viewer."""

    viewer: Numbers
    author: Numbers
    engaged: Bools
    """Reposted or liked. The rest were shown and ignored."""
