"""How a user's table becomes the standard impression columns."""

from collections.abc import Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from monitors.errors import FeedskewError
from replay.readers import cells
from replay.readers.files import Table
from replay.readers.people import read_people
from replay.readers.reading import Reading
from replay.readers.source import HANDLE_COLUMNS, Block, Source, is_blank
from replay.readers.times import Times
from replay.readers.viewers import Viewers

REQUIRED = ("time", "viewer", "author")
CORE = (*REQUIRED, "feed", "via", "promoted")
CARRIED = ("post", "position", "session", "liked")
"""Standard columns that no measure reads."""

DEFAULT_FEED = "default"
UNKNOWN = "unknown"


class Layout:
    """Gives batches with the `CORE` columns and, as text, any others that are asked for."""

    def __init__(
        self,
        reading: Reading | None = None,
        feed: Sequence[str] = (),
        viewer_table: Table | None = None,
        by: Sequence[str] = (),
    ) -> None:
        """`by` are columns that the caller will look for in the viewer table."""
        self.reading = reading or Reading()
        self.renames = self.reading.renames
        self._feed_parts = [part.strip() for part in feed]
        self._viewers = None
        if viewer_table is not None and (self._feed_parts or not by):
            self._viewers = Viewers(viewer_table, self._feed_parts, self.reading)
            if not self._viewers.columns and not by:
                raise FeedskewError(
                    "--viewer-table is there to build the feed from, but --feed names none of its "
                    f"columns ({', '.join(self._viewers.all_columns)}). Add one, as in --feed arm."
                )
        of_viewers = self._viewers.columns if self._viewers else []
        self._feed_columns = [part for part in self._feed_parts if part not in of_viewers]

    def columns(self, others: Sequence[str]) -> list[str]:
        """The columns that are read when `others` are asked for."""
        return list(dict.fromkeys([*CORE, *others, *self._feed_columns]))

    def wire_fields(self, others: Sequence[str]) -> list[str]:
        handles = [HANDLE_COLUMNS[name] for name in ("author", "via") if self.reading.by_handle]
        names = dict.fromkeys([*self.columns(others), "post", *handles])
        return [self.renames.get(name, name) for name in names]

    def read(
        self, source: Source, others: Sequence[str], coded: bool = False
    ) -> Iterator[tuple[pa.RecordBatch, Block]]:
        """Each clean batch, and the block that says where its rows are from and which are bad.

        Under `coded`, viewers and feeds that come as dictionaries may stay so.
        """
        shared_ids = cells.coded_ids if coded and not self._feed_parts else cells.ids
        names, times = self.columns(others), Times(source, self.reading)
        for block in read_people(source, [*REQUIRED, *self._feed_columns], names, self.reading):
            columns = {
                "time": times.read(block),
                "viewer": shared_ids(block, "viewer", required=True),
                "author": cells.ids(block, "author"),
                "feed": shared_ids(block, "feed"),
                "via": cells.ids(block, "via"),
                "promoted": cells.flags(block, "promoted"),
            }
            columns |= {name: cells.texts(block, name) for name in names[len(CORE) :]}
            columns["feed"] = self._feed(columns)
            yield pa.record_batch(columns), block

    def _feed(self, columns: dict[str, pa.Array]) -> pa.StringArray:
        parts = [self._feed_part(name, columns) for name in self._feed_parts]
        if len(parts) > 1:
            escaped = [pc.replace_substring(part, "/", "\\/") for part in parts]
            return pc.binary_join_element_wise(*escaped, "/")
        return parts[0] if parts else _filled(columns["feed"], DEFAULT_FEED)

    def _feed_part(self, name: str, columns: dict[str, pa.Array]) -> pa.StringArray:
        if self._viewers and name in self._viewers.columns:
            return _filled(self._viewers.values(name, columns["viewer"]), UNKNOWN)
        return _filled(columns[name].cast(pa.string()), UNKNOWN)


def _filled(texts: pa.Array, default: str) -> pa.Array:
    if isinstance(texts, pa.DictionaryArray):
        filled = _filled(texts.dictionary, default)
        return pa.DictionaryArray.from_arrays(texts.indices, filled, safe=False)
    if texts.null_count == len(texts):
        return pa.repeat(default, len(texts))
    return pc.if_else(is_empty, default, texts) if (is_empty := is_blank(texts)).any() else texts
