"""How a user's table becomes the standard impression columns."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from monitors.errors import FeedskewError
from monitors.hashtable import HashTable
from monitors.ids import id_keys
from replay.readers import cells
from replay.readers.files import Table, open_table
from replay.readers.source import Block, Renames, Source, folded
from replay.readers.tables import text_table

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
        renames: Renames | None = None,
        feed: Sequence[str] = (),
        viewer_table: Table | None = None,
        by: Sequence[str] = (),
    ) -> None:
        self.renames = renames or {}
        self._feed_parts = [part.strip() for part in feed]
        self._viewers = pa.table({})
        if viewer_table is not None:
            self._read_viewers(viewer_table, by)
        self._feed_columns = [
            part for part in self._feed_parts if part not in self._viewers.column_names
        ]

    @property
    def viewers(self) -> pa.Table:
        return self._viewers

    def columns(self, others: Sequence[str]) -> list[str]:
        """The columns that are read when `others` are asked for."""
        return list(dict.fromkeys([*CORE, *others, *self._feed_columns]))

    def wire_fields(self, others: Sequence[str]) -> list[str]:
        return [self.renames.get(name, name) for name in self.columns(others)]

    def read(self, source: Source, others: Sequence[str]) -> Iterator[tuple[pa.RecordBatch, Block]]:
        """Each clean batch, and the block that says where its rows are from and which are bad."""
        names = self.columns(others)
        for block in source.read(
            source.find([*REQUIRED, *self._feed_columns], names, self.renames)
        ):
            columns = {
                "time": cells.times(block, "time"),
                "viewer": cells.ids(block, "viewer", required=True),
                "author": cells.ids(block, "author"),
                "feed": cells.ids(block, "feed"),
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
        if name in self._feed_columns:
            return _filled(columns[name].cast(pa.string()), UNKNOWN)
        rows = self._viewer_rows.get(id_keys(columns["viewer"])).astype(np.int64) - 1
        values = self._viewers[name].take(pa.array(rows, mask=rows < 0))
        return _filled(values.combine_chunks(), UNKNOWN)

    def _read_viewers(self, table: Table, by: Sequence[str]) -> None:
        sources = open_table(table, "viewer", ["viewer"], self.renames)
        parts = [
            part
            for part in self._feed_parts
            if sources[0].spelling(part) and folded(part) != "viewer"
        ]
        if not parts and not by:
            raise FeedskewError(
                "--viewer-table is there to build the feed from, but --feed names none of its "
                f"columns ({', '.join(sources[0].column_names)}). Add one, as in --feed arm."
            )
        viewers = text_table(sources, ["viewer"], parts, self.renames)
        self._viewers = viewers.group_by(viewers.column_names).aggregate([]).combine_chunks()
        counts = pc.value_counts(self._viewers["viewer"])
        for twice in counts.filter(pc.greater(counts.field("counts"), 1))[:1].to_pylist():
            raise FeedskewError(
                f"The viewer table lists {twice['values']!r} twice, with different values. "
                "Keep one of those rows."
            )
        keys = id_keys(self._viewers["viewer"].combine_chunks())
        self._viewer_rows = HashTable.of(keys, np.arange(1, len(keys) + 1))


def _filled(texts: pa.StringArray, default: str) -> pa.StringArray:
    is_empty = pc.equal(pc.binary_length(texts), 0).fill_null(True)
    return pc.if_else(is_empty, default, texts) if is_empty.true_count else texts
