"""The accounts that a simulation is about: generated, or the user's own."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from monitors.accounts import Accounts
from monitors.arrays import Floats
from monitors.errors import FeedskewError
from monitors.ids import id_keys
from monitors.traits import NEGATIVE, POSITIVE
from offline.simulation.grid import require_count
from replay.feeds.graph import CORE, FOLLOWS, Graph, generate_graph
from replay.feeds.tables import numbered_ids
from replay.rankers import batches
from replay.rankers.batches import Labels, Numbers

MAX_ACCOUNTS, MAX_CORE = 20_000_000, 200_000
_COUNTS = pa.schema({"account": pa.string(), "followers": pa.float64()})


@dataclass(frozen=True)
class Society:
    graph: Graph
    ids: pa.StringArray
    core: Numbers
    """The accounts whose feeds are traced."""
    followers: Floats
    labels: Labels | None = None
    """Those of a real trait. Otherwise each replicate draws its own."""

    def with_followers(self, counts: Iterable[pa.RecordBatch]) -> "Society":
        """A stated count of followers replaces that from the follows."""
        followers = self.followers.copy()
        table = pa.Table.from_batches(counts, _COUNTS).drop_null()
        numbers = pc.index_in(table["account"], self.ids)
        followers[numbers.drop_null()] = table["followers"].filter(numbers.is_valid())
        if followers.min() < 0:
            raise FeedskewError("The accounts table has a negative count of followers. Correct it.")
        return replace(self, followers=followers)

    def with_labels(self, accounts: Accounts) -> "Society":
        numbers = accounts.numbers(id_keys(self.ids))
        if not numbers.any():
            raise FeedskewError(
                f"No account of the follows table ({self.ids[0].as_py()[:60]!r}) is in the "
                f"accounts table ({accounts.example[:60]!r}). Check that both use the same kind "
                "of id, or name the right column with --column account=NAME."
            )
        own = accounts.labels[numbers, 0]
        sides = [batches.POSITIVE, batches.NEGATIVE]
        labels = np.select([own == POSITIVE, own == NEGATIVE], sides, batches.UNLABELLED)
        return replace(self, labels=labels.astype(np.int8))


def generated_society(accounts: int, core: int, seed: int) -> Society:
    """Core accounts follow as many as at full size, or a quarter of all accounts if fewer."""
    require_count("population", accounts, 10, MAX_ACCOUNTS)
    require_count("core", core, 1, min(accounts, MAX_CORE))
    follows = min(core * FOLLOWS // CORE, core * accounts // 4)
    graph = generate_graph(np.random.default_rng(seed), accounts, core, follows)
    return Society(graph, numbered_ids("account-", accounts), graph.core, graph.followers)


def society_of(follows: Iterable[pa.RecordBatch], core: int, seed: int) -> Society:
    """Up to `core` of the accounts that follow anyone are traced, drawn at random."""
    require_count("core", core, 1, MAX_CORE)
    table = pa.Table.from_batches([*follows])
    # Sorted, so that the order of the rows does not change the result.
    ids = pa.chunked_array(table["follower"].chunks + table["followed"].chunks).unique().sort()
    follower, followed = (np.asarray(pc.index_in(column, ids)) for column in table.columns)
    graph = Graph.of(len(ids), follower, followed)
    if not len(graph.core):
        raise FeedskewError("In the follows table, accounts follow only themselves. Check it.")
    traced = np.random.default_rng(seed).permutation(graph.core)[:core]
    return Society(graph, ids, traced, graph.followers)
