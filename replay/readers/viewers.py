"""The viewer table: what is known of each viewer, such as the arm of an experiment."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from monitors.hashtable import Numbering
from monitors.ids import id_keys
from replay.readers.files import Table, open_table
from replay.readers.reading import Reading
from replay.readers.source import folded
from replay.readers.text_table import TextTable


class Viewers:
    def __init__(self, table: Table, wanted: Sequence[str], reading: Reading) -> None:
        """Reads those of the `wanted` columns that the table has."""
        sources = open_table(table, "viewer", ["viewer", *wanted], reading)
        self.all_columns = sources[0].column_names
        self.columns = [
            name
            for name in dict.fromkeys(wanted)
            if sources[0].spelling(name) and folded(name) != "viewer"
        ]
        listed = TextTable(sources, "viewer", self.columns, reading)
        for name in self.columns:
            listed.require_agreement(id_keys(listed.column(name)), f"values for {name}")
        self.table = listed.table.take(np.unique(listed.first_rows)).combine_chunks()
        keys = id_keys(self.table["viewer"].combine_chunks())
        self._rows = Numbering(keys)

    def values(self, name: str, viewers: pa.StringArray) -> pa.StringArray:
        """Null for a viewer who is not listed."""
        rows = self._rows.of(id_keys(viewers)).astype(np.int64) - 1
        return self.table[name].take(pa.array(rows, mask=rows < 0)).combine_chunks()
