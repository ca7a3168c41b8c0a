"""The demo's scenario for the simulator: two feeds. One has a ranker, and that ranker changes."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from monitors.arrays import Floats
from replay.feeds.graph import generate_graph
from replay.feeds.labels import draw_labels, swap_to
from replay.feeds.simulation import simulate
from replay.feeds.tables import follow_batches, impression_batch, label_cells, numbered_ids
from replay.feeds.world import START_MS, TICK_MS, generate_world
from replay.rankers.base import Ranker, Setup
from replay.rankers.batches import Sessions
from replay.rankers.simple import Chronological, Random

TRAIT = "verified=true"
DAYS = 14
CHANGE_MS = START_MS + 10 * 24 * TICK_MS

_ACCOUNTS, _VIEWERS, _FOLLOWS = 20_000, 2_000, 100_000
# Flatter than the simulator's own, where one star's burst of posts can sway a whole hour.
_TAIL = 0.3
_PREVALENCE, _RHO = 0.1, 0.45
_CANDIDATES, _PAGE = 60, 15
# How much the ranker favours popular authors, against noise from 0 to 1.
_BOOST_BEFORE, _BOOST_AFTER = 0.1, 1.5


@dataclass(frozen=True)
class Platform:
    accounts: pa.Table
    follows: pa.Table
    impressions: pa.Table


class _Changing(Random):
    def score(self, sessions: Sessions) -> Floats:
        boost = np.where(sessions.time_ms < CHANGE_MS, _BOOST_BEFORE, _BOOST_AFTER)
        fame = np.log1p(self.setup.followers[sessions.author])
        scores: Floats = super().score(sessions) + boost.repeat(sessions.sizes) * fame
        return scores


def demo_platform(seed: int) -> Platform:
    """Popular accounts are more often verified, so a taste for popularity inflates the trait."""
    random = np.random.default_rng(seed)
    graph = generate_graph(random, _ACCOUNTS, _VIEWERS, _FOLLOWS, _TAIL)
    drawn = draw_labels(_ACCOUNTS, _PREVALENCE, random)
    labels = swap_to(drawn, graph.followers, _RHO, random).labels
    ids, setup = numbered_ids("account-", _ACCOUNTS), Setup(graph.followers, seed)

    def pages(feed: str, ranker: Ranker, arm: int) -> pa.Table:
        # The same seed gives both halves of the viewers the same posts.
        world = generate_world(
            graph, graph.core[arm::2], DAYS * 24, np.random.default_rng([1, seed])
        )
        ticks = simulate(world, labels, _PREVALENCE, ranker, _PAGE, likes[arm], _CANDIDATES)
        return pa.Table.from_batches(
            impression_batch(feed, ids, t.sessions, t.feeds) for t in ticks
        )

    likes = random.spawn(2)
    feeds = pages("chronological", Chronological(setup), 0), pages("ranked", _Changing(setup), 1)
    return Platform(
        accounts=pa.table({"account": ids, "verified": label_cells(labels)}),
        follows=pa.Table.from_batches(follow_batches(graph, ids)),
        impressions=pa.concat_tables(feeds)
        .select(["time", "viewer", "author", "feed"])
        .sort_by("time"),
    )
