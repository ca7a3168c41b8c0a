"""The accounts of a user's follows and accounts tables, numbered from 0."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from monitors.arrays import Floats, Keys
from monitors.errors import FeedskewError
from monitors.hashtable import HashTable
from monitors.ids import id_keys
from replay.feeds.graph import Graph
from replay.rankers.batches import Numbers


class Network:
    """The numbers depend on the ids alone, so the order of rows changes no result."""

    def __init__(
        self, follows: Iterable[pa.RecordBatch], follower_counts: Iterable[pa.RecordBatch] = ()
    ) -> None:
        census = _Census()
        pairs = [
            (census.add(batch["follower"]), census.add(batch["followed"])) for batch in follows
        ]
        stated = [(census.add(batch["account"]), batch["followers"]) for batch in follower_counts]
        order = np.argsort(keys := np.concatenate(census.keys))
        self.keys: Keys = keys[order]
        self.ids: pa.StringArray = pa.concat_arrays(census.ids).take(order)
        self._numbers = HashTable.of(self.keys, np.arange(1, len(keys) + 1))
        ends = (np.concatenate([*map(self.numbers, side)]) for side in zip(*pairs, strict=True))
        self.graph = Graph.of(len(keys), *ends)
        if not len(self.graph.followed):
            raise FeedskewError("In the follows table, accounts follow only themselves. Check it.")
        self.followers = self._followers(stated)
        """As the accounts table states them, else as counted from the follows."""

    def __len__(self) -> int:
        return len(self.keys)

    def numbers(self, keys: Keys) -> Numbers:
        """An unknown account is -1."""
        return self._numbers.get(keys).view(np.int32) - np.int32(1)

    def follow_keys(self) -> Keys:
        return np.column_stack([self.keys[self.graph.follower], self.keys[self.graph.followed]])

    def _followers(self, stated: list[tuple[Keys, pa.DoubleArray]]) -> Floats:
        highest = np.full(len(self), np.nan)
        for keys, cells in stated:
            numbers, counts = self.numbers(keys), cells.to_numpy(zero_copy_only=False)
            for row in np.flatnonzero((counts < 0) | np.isinf(counts))[:1]:
                raise FeedskewError(
                    f"Account {self.ids[numbers[row]].as_py()!r} has {counts[row]:g} followers. "
                    "Correct that cell or empty it."
                )
            np.fmax.at(highest, numbers, counts)
        return np.where(np.isnan(highest), self.graph.followers, highest)


class _Census:
    """Keeps each id once."""

    def __init__(self) -> None:
        self.ids: list[pa.StringArray] = []
        self.keys: list[Keys] = []
        self._times_met = HashTable()

    def add(self, ids: pa.StringArray) -> Keys:
        keys = id_keys(ids)
        is_new = self._times_met.count(np.zeros(len(keys), np.uint32), keys, 1) == 1
        self.ids.append(ids.filter(is_new))
        self.keys.append(keys[is_new])
        return keys
