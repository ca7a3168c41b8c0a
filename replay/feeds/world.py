"""The part of a simulation that no ranker can change: who posts and who reads, and when."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from monitors.arrays import Ints
from replay.feeds.graph import Graph
from replay.rankers.batches import Numbers, Posts, starts_of

START_MS = 1_714_521_600_000  # 2024-05-01, a midnight, so that days and windows agree
TICK_MS = 3_600_000
ACTIVITY = 0.083


class Visits(NamedTuple):
    """The sessions of one tick, in time order."""

    viewer: Numbers
    time_ms: Ints
    posts: int
    """How many posts exist by then."""


@dataclass(frozen=True)
class World:
    graph: Graph
    posts: Posts
    previous: Numbers
    """By post: its author's post before it, or -1."""
    ticks: list[Visits]


def generate_world(graph: Graph, core: Numbers, ticks: int, random: np.random.Generator) -> World:
    """A tick's sessions fill its hour. Its posts are dated in the hour before, ready to be read."""
    is_core = np.zeros(graph.accounts, np.bool_)
    is_core[core] = True
    authors, times, readers = [], [], []
    for start_ms in range(START_MS, START_MS + ticks * TICK_MS, TICK_MS):
        active = random.choice(graph.accounts, random.binomial(graph.accounts, ACTIVITY), False)
        written = random.lognormal(0, 1, len(active)).astype(np.int64)
        authors.append(random.permutation(active.repeat(written)).astype(np.int32))
        times.append(_moments(start_ms - TICK_MS, len(authors[-1]), random))
        viewers = active[is_core[active]].astype(np.int32)
        readers.append((viewers, _moments(start_ms, len(viewers), random)))
    posts = Posts(np.concatenate(times), np.concatenate(authors))
    totals = starts_of(np.array([*map(len, authors)]))[1:].tolist()
    visits = [Visits(*reader, total) for reader, total in zip(readers, totals, strict=True)]
    return World(graph, posts, _previous(posts.author), visits)


def _moments(start_ms: int, count: int, random: np.random.Generator) -> Ints:
    return start_ms + np.sort(random.integers(TICK_MS, size=count))


def _previous(author: Numbers) -> Numbers:
    order = np.argsort(author, kind="stable")
    previous = np.full(len(author), -1, np.int32)
    previous[order[1:]] = np.where(author[order[1:]] == author[order[:-1]], order[:-1], -1)
    return previous
