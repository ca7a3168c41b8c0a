"""The tables beside the impressions: accounts, follows and posts."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from monitors.accounts import Accounts
from monitors.errors import FeedskewError
from monitors.settings import Settings
from monitors.traits import NOT_A_NUMBER, Trait
from replay.readers import cells
from replay.readers.files import Table, open_table
from replay.readers.people import read_people
from replay.readers.reading import Reading
from replay.readers.text_table import TextTable
from replay.readers.times import Times


def read_accounts(table: Table, settings: Settings, reading: Reading) -> Accounts:
    columns = [trait.column for trait in settings.traits]
    sources = open_table(table, "accounts", ["account", *columns], reading)
    listed = TextTable(sources, "account", columns, reading)
    try:
        return Accounts(listed.table, settings)
    except FeedskewError:
        for trait in settings.traits:
            _name_the_faulty_row(listed, trait)
        raise


def read_follows(table: Table, reading: Reading) -> Iterator[pa.RecordBatch]:
    names, rows = ["follower", "followed"], 0
    for source in open_table(table, "follows", names, reading):
        for block in read_people(source, names, [], reading):
            columns = [cells.ids(block, name, required=True) for name in names]
            source.check(block)
            rows += len(block)
            yield pa.record_batch(columns, names)
    if not rows:
        raise FeedskewError("The follows table has no rows. Check --follows.")


def read_posts(
    table: Table, reading: Reading, scores: Sequence[str] = ()
) -> Iterator[pa.RecordBatch]:
    """`time`, `author`, `post`, `repost_of`, `reposts` and `scores`. What is absent is null."""
    required, optional = ["time", "author", *scores], ["post", "repost_of", "reposts"]
    reading, rows = replace(reading, numeric=frozenset(scores)), 0
    for source in open_table(table, "posts", required, reading):
        times = Times(source, reading)
        for block in read_people(source, required, optional, reading):
            columns = {
                "time": times.read(block),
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


def read_follower_counts(table: Table, reading: Reading) -> Iterator[pa.RecordBatch]:
    """`account` and `followers` from the accounts table, with null where it gives no count."""
    for source in open_table(table, "accounts", ["account", "followers"], reading):
        for block in read_people(source, ["account"], ["followers"], reading):
            columns = cells.ids(block, "account", required=True), cells.numbers(block, "followers")
            source.check(block)
            yield pa.record_batch([*columns], ["account", "followers"])


def _name_the_faulty_row(listed: TextTable, trait: Trait) -> None:
    """`Accounts` finds these faults too, but knows nothing of files."""
    column = listed.column(trait.column)
    labels = trait.labels(column)
    for row in np.flatnonzero(labels == NOT_A_NUMBER)[:1].tolist():
        complaint = trait.complaint(column[row].as_py())
        raise FeedskewError(f"{listed.where(row)}: {complaint}. Correct that cell or empty it.")
    listed.require_agreement(labels, f"labels for {trait}")
