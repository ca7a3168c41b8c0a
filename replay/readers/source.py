"""A table in any format, and how its columns are found."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pyarrow as pa

from monitors.arrays import Bools, Ints
from monitors.errors import FeedskewError
from monitors.ids import text_buffers
from replay.readers.database import BATCH_ROWS

ID_COLUMNS = ("viewer", "author", "via", "account", "follower", "followed", "repost_of")
STANDARD_COLUMNS = (
    *ID_COLUMNS,
    *("time", "feed", "post", "position", "session", "promoted", "liked", "followers"),
    "reposts",
)
HANDLE_COLUMNS = {name: f"{name}_handle" for name in ID_COLUMNS} | {"account": "handle"}
# A worker's archive records each row's first window, and the step that the worker used.
ARCHIVE_COLUMNS = ("first_window", "worker_step_ms")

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

    def filter(self, kept: Bools) -> Self:
        rows = np.cumsum(kept) - 1
        return type(self)(
            {name: column.filter(kept) for name, column in self.columns.items()},
            self.places[kept],
            {int(rows[row]): problem for row, problem in self.problems.items() if kept[row]},
        )

    def object_to(self, where: Bools, message: str, cells: pa.Array | None = None) -> None:
        """Note a problem with some rows. `{}` in the message stands for the row's cell."""
        for row in np.flatnonzero(where).tolist():
            if row not in self.problems:
                cell = "" if cells is None else cells[row].as_py()
                self.problems[row] = message.replace("{}", repr(str(cell or "")[:60]))


class Source(ABC):
    name: str
    column_names: list[str]
    is_whole = False
    """It is a whole file or table, not a part of a stream."""
    is_text = False
    """Reading one column takes nearly as long as reading all."""
    viewer: str | None = None
    """Whose impressions these are, if no column says."""

    @abstractmethod
    def read(self, spellings: Mapping[str, str]) -> Iterator[Block]:
        """Read some columns: `spellings` maps the name to give each to the name it has."""

    def read_with_posts(self, spellings: Mapping[str, str], post: str) -> Iterator[Block]:
        """As `read`, with the column `post` too wherever an author is missing.

        It is left unread until then, so a table that has every author pays nothing for it.
        """
        for block in self.read(spellings):
            block.columns["author"] = authors = _as_string(block.columns["author"])
            if is_blank(authors).any():
                break
            yield block
        else:
            return
        for later in self.read({**spellings, "post": post}):
            if (is_new := later.places >= block.places[0]).any():
                yield later if is_new.all() else later.filter(is_new)

    def renames(self, given: Renames) -> Renames:
        """Those that apply to this source."""
        return given

    def place(self, number: int) -> str:
        """One of `Block.places`, as the user can find it."""
        return f"row {number}"

    def where(self, number: int) -> str:
        return f"{self.name}, {self.place(number)}"

    def spelling(self, name: str) -> str | None:
        """How this table spells a column's name. Case and outer spaces do not matter."""
        return spelled(name, self.column_names)

    def find(
        self, required: Sequence[str], optional: Sequence[str], renames: Renames
    ) -> dict[str, str]:
        """The `spellings` for `read`. An optional column that the user has named must be there."""
        spellings, renames = {}, self.renames(renames)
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
            raise FeedskewError(f"{self.where(block.places[row])}: {block.problems[row]}.")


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
            (batch,) = table.slice(start, self._block_rows).combine_chunks().to_batches()
            yield Block.of([*spellings], batch, start + 1)


def folded(name: str) -> str:
    return name.strip().casefold()


def spelled(name: str, columns: Sequence[str]) -> str | None:
    if name in columns:
        return name
    return next((own for own in columns if folded(own) == folded(name)), None)


def is_blank(column: pa.Array) -> Bools:
    """Null, or empty text."""
    if pa.types.is_dictionary(column.type):
        of_values = pa.array(is_blank(_as_string(column.dictionary)))
        return np.asarray(of_values.take(column.indices).fill_null(True))
    if not pa.types.is_string(column.type):
        return np.asarray(column.is_null(nan_is_null=True))
    offsets = text_buffers(column)[0]
    return np.asarray(offsets[1:] == offsets[:-1])


def _as_string(column: pa.Array) -> pa.Array:
    """Data frames hold text in other layouts."""
    is_other = column.type in (pa.large_string(), pa.string_view())
    return column.cast(pa.string()) if is_other else column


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
    if name in HANDLE_COLUMNS and name not in renames and spelled(HANDLE_COLUMNS[name], columns):
        way_out = "To match by handle, add --ids handle."
    elif name == "viewer":
        way_out += " If a file is one viewer's impressions, give --viewer or --viewer-from."
    listed = ", ".join(repr(column[:40]) for column in columns[:30]) or "none"
    return FeedskewError(
        f"{table} has no column {renames.get(name, name)!r}. Its columns are: {listed}. {way_out}"
    )
