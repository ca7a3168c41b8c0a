"""Delimited text. The header is found by its column names, so nothing is guessed from the data."""

import csv
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from replay.readers.cells import may_hold, where
from replay.readers.database import literal, path_literal, query
from replay.readers.source import ID_COLUMNS, Block, Renames, Source, folded

_SEPARATORS = ",;\t|"
_MAX_LINES_ABOVE_HEADER = 50
_ROUNDED_ID = r"^[0-9][.,][0-9]+[eE]\+[0-9]+$"


class CsvFile(Source):
    place = "line"

    def __init__(self, path: Path, beginning: str, required: Sequence[str], renames: Renames):
        """The header is the first line that, under some separator, has every required column."""
        wanted = {folded(renames.get(name, name)) for name in required}
        lines = beginning.replace("\r\n", "\n").replace("\r", "\n").split("\n")
        candidates = [
            (next(csv.reader([line], delimiter=separator)), above, separator)
            for above, line in enumerate(lines[: _MAX_LINES_ABOVE_HEADER + 1])
            for separator in _SEPARATORS
        ]
        names, self._lines_above, self._separator = min(
            candidates,
            key=lambda header: (len(wanted - set(map(folded, header[0]))), len(header[0]) < 2),
        )
        self.name, self.column_names, self._path = str(path), names, path

    def read(self, spellings: Mapping[str, str]) -> Iterator[Block]:
        types = ", ".join(f"c{index}: 'VARCHAR'" for index in range(len(self.column_names)))
        chosen = ", ".join(f"c{self.column_names.index(own)}" for own in spellings.values())
        sql = f"""SELECT {chosen} FROM read_csv(
            {path_literal(self._path)}, auto_detect = false, hive_partitioning = false,
            skip = {self._lines_above}, header = true, columns = {{{types}}},
            delim = {literal(self._separator)}, quote = '"', escape = '"')"""
        line = self._lines_above + 2
        for batch in query(sql, self.name):
            block = Block.of([*spellings], batch, line)
            line += len(batch)
            block.columns = {name: _trimmed(cells) for name, cells in block.columns.items()}
            if all(cells.null_count for cells in block.columns.values()):
                filled = np.any([where(cells.is_valid()) for cells in block.columns.values()], 0)
                columns = {name: cells.filter(filled) for name, cells in block.columns.items()}
                block = Block(columns, block.places[filled])
            for name, ids in block.columns.items():
                if name in ID_COLUMNS and may_hold(ids, b"+"):
                    block.object_to(
                        where(pc.match_substring_regex(ids, _ROUNDED_ID)),
                        "the id {} was rounded by a spreadsheet; export that column as text",
                        ids,
                    )
            if len(block):
                yield block


def _trimmed(cells: pa.StringArray) -> pa.StringArray:
    if not may_hold(cells, b" "):
        return cells
    cells = pc.ascii_trim(cells, " ")
    return pc.if_else(pc.equal(cells, ""), None, cells)
