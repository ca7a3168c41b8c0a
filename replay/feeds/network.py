"""The accounts of a user's follows and accounts tables, numbered from 0."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from monitors.accounts import Accounts
from monitors.arrays import Floats, Keys
from monitors.errors import FeedskewError
from monitors.hashtable import Numbering
from monitors.ids import id_keys
from replay.feeds.graph import Graph
from replay.rankers.batches import Labels, Numbers


class Network:
    """The numbers depend on the ids alone, so the order of rows changes no result.

    They follow the ids' hashes, or else the alphabet. Which labels a seed draws depends on that.
    """

    def __init__(
        self,
        follows: Iterable[pa.RecordBatch],
        follower_counts: Iterable[pa.RecordBatch] = (),
        alphabetical: bool = False,
    ) -> None:
        census = _Census()
        pairs = [
            (census.add(batch["follower"]), census.add(batch["followed"])) for batch in follows
        ]
        stated = [*follower_counts]
        for batch in stated:
            census.add(batch["account"])
        keys, ids = np.concatenate(census.keys), pa.concat_arrays(census.ids)
        order = np.asarray(pc.sort_indices(ids)) if alphabetical else np.argsort(keys)
        self.keys: Keys = keys[order]
        self.ids: pa.StringArray = ids.take(order)
        self._numbers = Numbering(self.keys)
        ends = (np.concatenate([*map(self.numbers, side)]) for side in zip(*pairs, strict=True))
        self.graph = Graph.of(len(keys), *ends)
        if not len(self.graph.followed):
            raise FeedskewError("In the follows table, accounts follow only themselves. Check it.")
        self.followers = self.followers_by(stated)

    def __len__(self) -> int:
        return len(self.keys)

    def numbers(self, keys: Keys) -> Numbers:
        """An unknown account is -1."""
        return self._numbers.of(keys).view(np.int32) - np.int32(1)

    def follow_keys(self) -> Keys:
        return np.column_stack([self.keys[self.graph.follower], self.keys[self.graph.followed]])

    def followers_by(self, follower_counts: Iterable[pa.RecordBatch]) -> Floats:
        """The highest count that is stated for each account, else that from the follows."""
        highest = np.full(len(self), np.nan)
        for batch in follower_counts:
            counts = batch["followers"].to_numpy(zero_copy_only=False)
            for row in np.flatnonzero((counts < 0) | np.isinf(counts))[:1]:
                raise FeedskewError(
                    f"Account {batch['account'][row].as_py()!r} has {counts[row]:g} followers. "
                    "Correct that cell or empty it."
                )
            numbers = self.numbers(id_keys(batch["account"]))
            np.fmax.at(highest, numbers[numbers >= 0], counts[numbers >= 0])
        return np.where(np.isnan(highest), self.graph.followers, highest)

    def labels(self, accounts: Accounts) -> Labels:
        """By trait, then account, in the rankers' codes."""
        numbers = accounts.numbers(self.keys)
        if not numbers[self.graph.followers > 0].any():
            raise FeedskewError(
                f"No followed account ({self.ids[self.graph.followed[0]].as_py()[:60]!r}) is in "
                f"the accounts table ({accounts.example[:60]!r}). Check that both use the same "
                "kind of id, or name the right column with --column account=NAME."
            )
        return np.ascontiguousarray(accounts.labels[numbers].T, np.int8) - np.int8(1)


class _Census:
    """Keeps each id once."""

    def __init__(self) -> None:
        self.ids: list[pa.StringArray] = []
        self.keys: list[Keys] = []
        self._met = Numbering()

    def add(self, ids: pa.StringArray) -> Keys:
        keys = id_keys(ids)
        is_new = self._met.add(keys)
        self.ids.append(ids.filter(is_new))
        self.keys.append(keys[is_new])
        return keys
