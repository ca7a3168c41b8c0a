"""A table in any format, and how its columns are found."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pyarrow as pa

from monitors.arrays import Bools, Ints
from monitors.errors import FeedskewError
from replay.readers.database import BATCH_ROWS

ID_COLUMNS = ("viewer", "author", "via", "account", "follower", "followed", "repost_of")
STANDARD_COLUMNS = (
    *ID_COLUMNS,
    *("time", "feed", "post", "position", "session", "promoted", "liked", "followers"),
    *("reposts", "repost_of"),
)

Renames = Mapping[str, str]
"""From a standard column's name to the name that it has in the user's tables."""


@dataclass
class Block:
    """Some rows of a source."""

    columns: dict[str, pa.Array]
    places: Ints
    """For each row, the number of the line, row or record that it came from."""
    problems: dict[int, str] = field(default_factory=dict)
    """By row, the first thing found wrong with it."""

    @classmethod
    def of(cls, names: Sequence[str], batch: pa.RecordBatch, first_place: int) -> Self:
        places = np.arange(first_place, first_place + len(batch))
        return cls(dict(zip(names, batch.columns, strict=True)), places)

    def __len__(self) -> int:
        return len(self.places)

    def object_to(self, where: Bools, message: str, cells: pa.Array | None = None) -> None:
        """Note a problem with some rows. `{}` in the message stands for the row's cell."""
        for row in np.flatnonzero(where).tolist():
            if row not in self.problems:
                cell = "" if cells is None else cells[row].as_py()
                self.problems[row] = message.replace("{}", repr(str(cell or "")[:60]))


class Source(ABC):
    name: str
    column_names: list[str]
    place = "row"
    """What `Block.places` counts."""

    @abstractmethod
    def read(self, spellings: Mapping[str, str]) -> Iterator[Block]:
        """Read some columns: `spellings` maps the name to give each to the name it has."""

    def spelling(self, name: str) -> str | None:
        """How this table spells a column's name. Case and outer spaces do not matter."""
        if name in self.column_names:
            return name
        return next((own for own in self.column_names if folded(own) == folded(name)), None)

    def find(
        self, required: Sequence[str], optional: Sequence[str], renames: Renames
    ) -> dict[str, str]:
        """The `spellings` for `read`. An optional column that the user has named must be there."""
        spellings = {}
        for name in (*required, *optional):
            if spelling := self.spelling(renames.get(name, name)):
                spellings[name] = spelling
            elif name in required or name in renames:
                raise missing_column(self.name, name, renames, self.column_names)
        return spellings

    def check(self, block: Block) -> None:
        """Stop at the first problem."""
        if block.problems:
            row = min(block.problems)
            place = f"{self.place} {block.places[row]}"
            raise FeedskewError(f"{self.name}, {place}: {block.problems[row]}.")


class MemorySource(Source):
    """A pandas or Polars data frame, an Arrow table or batch, or a dict of columns."""

    def __init__(self, name: str, table: Any, block_rows: int = BATCH_ROWS) -> None:
        try:
            self._table = table if isinstance(table, pa.Table) else pa.table(table)
        except (pa.ArrowException, TypeError, ValueError, OverflowError) as error:
            raise FeedskewError(
                f"Cannot read {name}: {error}. Give a data frame or an Arrow table with one "
                "type in each column."
            ) from error
        self.name, self.column_names = name, self._table.column_names
        self._block_rows = block_rows

    def read(self, spellings: Mapping[str, str]) -> Iterator[Block]:
        table = self._table.select([self.column_names.index(own) for own in spellings.values()])
        for start in range(0, len(table), self._block_rows):
            columns = [
                column[start : start + self._block_rows].combine_chunks() for column in table
            ]
            yield Block.of([*spellings], pa.record_batch(columns, [*spellings]), start + 1)


def folded(name: str) -> str:
    return name.strip().casefold()


def checked_renames(renames: Renames) -> Renames:
    for standard, own in renames.items():
        if folded(standard) not in STANDARD_COLUMNS or not own.strip():
            raise FeedskewError(
                f"--column {standard}={own} is not understood. Write feedskew's name first, as "
                f"in viewer=user_id. Its names are {', '.join(STANDARD_COLUMNS)}."
            )
    return {folded(standard): own.strip() for standard, own in renames.items()}


def missing_column(
    table: str, name: str, renames: Renames, columns: Sequence[str]
) -> FeedskewError:
    way_out = (
        f"Name the right one with --column {name}=NAME."
        if name in STANDARD_COLUMNS
        else "Correct the name in --trait or --feed, or give --accounts if the labels are there."
    )
    listed = ", ".join(repr(column[:40]) for column in columns[:30]) or "none"
    return FeedskewError(
        f"{table} has no column {renames.get(name, name)!r}. Its columns are: {listed}. {way_out}"
    )
