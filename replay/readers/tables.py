"""The tables beside the impressions: accounts, follows, posts and viewers."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from monitors.accounts import Accounts
from monitors.arrays import Keys
from monitors.errors import FeedskewError
from monitors.follows import follow_keys
from monitors.settings import Settings
from replay.readers import cells
from replay.readers.files import Table, open_table
from replay.readers.source import Renames, Source


def read_accounts(table: Table, settings: Settings, renames: Renames) -> Accounts:
    sources = open_table(table, "accounts", ["account"], renames)
    traits = [trait.column for trait in settings.traits]
    return Accounts(text_table(sources, ["account"], traits, renames), settings)


def read_follows(table: Table, renames: Renames) -> Iterator[pa.RecordBatch]:
    ids = ["follower", "followed"]
    rows = 0
    for batch in _text_batches(open_table(table, "follows", ids, renames), ids, [], renames):
        rows += len(batch)
        yield batch
    if not rows:
        raise FeedskewError("The follows table has no rows. Check --follows.")


def read_follow_keys(table: Table, renames: Renames) -> Keys:
    return np.concatenate([follow_keys(batch) for batch in read_follows(table, renames)])


def read_posts(
    table: Table, renames: Renames, scores: Sequence[str] = ()
) -> Iterator[pa.RecordBatch]:
    """`time`, `author`, `post`, `repost_of`, `reposts` and `scores`. What is absent is null."""
    required, optional = ["time", "author", *scores], ["post", "repost_of", "reposts"]
    rows = 0
    for source in open_table(table, "posts", required, renames):
        for block in source.read(source.find(required, optional, renames)):
            columns = {
                "time": cells.times(block, "time"),
                "author": cells.ids(block, "author", required=True),
                "post": cells.ids(block, "post"),
                "repost_of": cells.ids(block, "repost_of"),
            }
            columns |= {name: cells.numbers(block, name) for name in ("reposts", *scores)}
            source.check(block)
            rows += len(block)
            yield pa.record_batch(columns)
    if not rows:
        raise FeedskewError("The posts table has no rows. Check --posts.")


def read_follower_counts(table: Table, renames: Renames) -> Iterator[pa.RecordBatch]:
    """`account` and `followers` from the accounts table, with null where it gives no count."""
    for source in open_table(table, "accounts", ["account"], renames):
        for block in source.read(source.find(["account"], ["followers"], renames)):
            columns = cells.ids(block, "account", required=True), cells.numbers(block, "followers")
            source.check(block)
            yield pa.record_batch([*columns], ["account", "followers"])


def text_table(
    sources: Sequence[Source], ids: list[str], others: list[str], renames: Renames
) -> pa.Table:
    others = [name for name in dict.fromkeys(others) if name not in ids]
    schema = pa.schema([(name, pa.string()) for name in ids + others])
    return pa.Table.from_batches(_text_batches(sources, ids, others, renames), schema)


def _text_batches(
    sources: Sequence[Source], ids: list[str], others: list[str], renames: Renames
) -> Iterator[pa.RecordBatch]:
    for source in sources:
        for block in source.read(source.find(ids + others, [], renames)):
            columns = {name: cells.ids(block, name, required=True) for name in ids}
            columns |= {name: cells.texts(block, name) for name in others}
            source.check(block)
            yield pa.record_batch(columns)
