"""The accounts that a simulation is about: generated, or the user's own."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from monitors.accounts import Accounts
from monitors.arrays import Floats
from offline.options import require_count
from replay.feeds.graph import ACCOUNTS, CORE, FOLLOWS, Graph, generate_graph
from replay.feeds.network import Network
from replay.feeds.tables import numbered_ids
from replay.rankers.batches import Labels, Numbers

MAX_ACCOUNTS, MAX_CORE = 20_000_000, 200_000


@dataclass(frozen=True)
class Society:
    graph: Graph
    ids: pa.StringArray
    core: Numbers
    """The accounts whose feeds are traced."""
    followers: Floats
    labels: Labels | None = None
    """Those of a real trait. Otherwise each replicate draws its own."""


def generated_society(accounts: int | None, core: int | None, seed: int) -> Society:
    """Core accounts follow as many as at full size, or a quarter of all accounts if fewer."""
    accounts = ACCOUNTS if accounts is None else accounts
    require_count("population", accounts, 10, MAX_ACCOUNTS)
    core = max(accounts * CORE // ACCOUNTS, 1) if core is None else core
    require_count("core", core, 1, min(accounts, MAX_CORE))
    follows = min(core * FOLLOWS // CORE, core * accounts // 4)
    graph = generate_graph(np.random.default_rng(seed), accounts, core, follows)
    return Society(graph, numbered_ids("account-", accounts), graph.core, graph.followers)


def real_society(
    follows: Iterable[pa.RecordBatch],
    follower_counts: Iterable[pa.RecordBatch],
    accounts: Accounts | None,
    core: int | None,
    seed: int,
) -> Society:
    """The accounts of the follows. Up to `core` of those that follow anyone are traced."""
    core = CORE if core is None else core
    require_count("core", core, 1, MAX_CORE)
    network = Network(follows, alphabetical=True)
    traced = np.random.default_rng(seed).permutation(network.graph.core)[:core]
    labels = network.labels(accounts)[0] if accounts else None
    followers = network.followers_by(follower_counts)
    return Society(network.graph, network.ids, traced, followers, labels)
