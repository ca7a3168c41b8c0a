"""Follows as network data sets give them: two ids a line, no header, and `#` comments."""

import re
from collections.abc import Iterator, Mapping
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from replay.readers.cells import may_hold, where
from replay.readers.csv_file import SEPARATORS
from replay.readers.database import path_literal, query
from replay.readers.reading import Reading
from replay.readers.sheet import Sheet
from replay.readers.source import Block
from replay.readers.text_file import TextFile

_COMMENT = r"(^|\s)#.*"
_HEADER_WORD = (
    "source|target|from|to|src|dst|follow(er|ed|ee|ing|s)?|friend|user|account|viewer|author|"
    "node|id|name|handle|screen|ego|alter"
)
_COLUMN_NAME = re.compile(f"(?:(?:{_HEADER_WORD})[ _.-]?)+[12ab]?", re.IGNORECASE)


class EdgeList(Sheet):
    def __init__(self, file: TextFile, separator: str | None, reading: Reading) -> None:
        super().__init__(file.name, ["follower", "followed"], reading)
        self._file, self._separator = file, separator
        reading.notes.add("The follows have no header, so the first id was read as the follower.")

    @classmethod
    def recognised(cls, file: TextFile, reading: Reading) -> Self | None:
        """Not if its first row is a header of other names, which says nothing of who follows."""
        lines = [re.sub(_COMMENT, "", line).strip() for line in file.beginning.splitlines()]
        lines = [line for line in lines if line]
        separator = next((mark for mark in SEPARATORS if lines and mark in lines[0]), None)
        rows = [[cell.strip(' "') for cell in line.split(separator)] for line in lines]
        if not rows or len(rows[0]) != 2 or {"follower", "followed"} & {*reading.renames}:
            return None
        first, later = rows[0], {cell for row in rows[1:] for cell in row}
        stands_out = bool(later) and "".join(later).isdigit() and not "".join(first).isdigit()
        if later.isdisjoint(first) and (stands_out or all(map(_COLUMN_NAME.fullmatch, first))):
            return None
        return cls(file, separator, reading)

    def place(self, number: int) -> str:
        return f"line {number}"

    def read(self, spellings: Mapping[str, str]) -> Iterator[Block]:
        # Whole lines, since DuckDB would take a # within an id for the start of a comment.
        sql = f"""FROM read_csv(
            {path_literal(self._file.path)}, auto_detect = false, hive_partitioning = false,
            header = false, columns = {{line: 'VARCHAR'}}, delim = chr(1), quote = '',
            escape = '', strict_mode = false)"""
        done = 0
        for batch in query(sql, self.name):
            lines = batch[0]
            if may_hold(lines, b"#"):
                lines = pc.replace_substring_regex(lines, _COMMENT, "")
            lines = pc.ascii_trim_whitespace(lines)
            filled = where(pc.not_equal(lines, ""))
            block = self._pairs(lines.filter(filled), Block({}, np.flatnonzero(filled) + done + 1))
            block.columns = {name: block.columns[own] for name, own in spellings.items()}
            done += len(batch)
            yield self.tidied(block, spellings)

    def _pairs(self, lines: pa.StringArray, block: Block) -> Block:
        separator = self._separator
        cells = (
            pc.split_pattern(lines, separator) if separator else pc.ascii_split_whitespace(lines)
        )
        block.object_to(
            np.asarray(pc.list_value_length(cells)) != 2,
            "{} is not two ids; correct it, or give the file a header with follower and followed",
            lines,
        )
        self.check(block)
        for index, name in enumerate(self.column_names):
            ids = pc.list_element(cells, index)
            block.columns[name] = pc.ascii_trim(ids, ' "') if may_hold(ids, b'"') else ids
        return block
