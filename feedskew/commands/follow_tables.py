"""A collector's tables for `--follows` and `--accounts`.

The accounts are those followed, never those merely seen: their prevalence would hide the bias.
"""

import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from dashboards.csv_text import write_csv
from monitors.errors import FeedskewError
from streams.collect.journal import Journal
from streams.collect.polling import follow_lists
from streams.collect.sinks import open_private

log = logging.getLogger(__name__)

_FOLLOWS = pa.schema(dict.fromkeys(("follower", "followed", "followed_handle"), pa.string()))
_ACCOUNTS = pa.schema(
    {"account": pa.string(), "handle": pa.string(), "followers": pa.int64()}
    | {"bot": pa.bool_(), "verified": pa.bool_(), "labels": pa.string()}
)


@dataclass(frozen=True)
class FollowTables:
    follows: Path | None
    accounts: Path | None

    def __post_init__(self) -> None:
        for path in filter(None, (self.follows, self.accounts)):
            if path.suffix.lower() not in (".csv", ".parquet"):
                raise FeedskewError(f"A table is written as .csv or .parquet; not as {path}.")

    @property
    def are_wanted(self) -> bool:
        return bool(self.follows or self.accounts)

    def write(self, journal: Journal) -> None:
        lists = follow_lists(journal)
        if self.follows:
            handles = {(viewer, one.id): one.handle for viewer, own in lists.items() for one in own}
            _write(self.follows, _FOLLOWS, [(*pair, handles[pair]) for pair in sorted(handles)])
        if self.accounts:
            accounts = {one.id: one for followed in lists.values() for one in followed}
            _write(self.accounts, _ACCOUNTS, sorted(accounts.values()))


def _write(path: Path, schema: pa.Schema, rows: Sequence[tuple[object, ...]]) -> None:
    """Whole or not at all."""
    columns = [[row[index] for row in rows] for index in range(len(schema))]
    table, draft = pa.table(columns, schema=schema), path.with_name(f".{path.name}.partial")
    os.close(open_private(draft, os.O_WRONLY))
    if path.suffix.lower() == ".parquet":
        pq.write_table(table, draft)
    else:
        with draft.open("w", encoding="utf-8", newline="") as file:
            write_csv(file, table)
    draft.replace(path)
    log.info("Wrote %s rows to %s.", f"{len(rows):,}", path)
