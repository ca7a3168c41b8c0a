"""Delimited text. The header is found by its column names, so nothing is guessed from the data."""

import csv
import io
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

import pyarrow as pa

from monitors.errors import FeedskewError
from replay.readers.database import ScratchFile, literal, path_literal, query
from replay.readers.reading import Reading
from replay.readers.sheet import MAX_ROWS_ABOVE_HEADER, Sheet, lacking
from replay.readers.source import Block
from replay.readers.text_file import TextFile

SEPARATORS = ",;\t|"

_MAX_LINE_BYTES = 2_000_000  # DuckDB's
_UNENDING = 'a cell is over 2 MB, or its quotes do not pair; write a " inside a cell twice'


class Header(NamedTuple):
    names: list[str]
    separator: str
    rows_above: int
    last_line: int


def find_header(file: TextFile, wanted: Sequence[str], reading: Reading) -> Header:
    """The first row that, under some separator, names most of the wanted columns."""
    text, candidates = file.beginning, []
    for separator in SEPARATORS:
        rows = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
        for above, names in enumerate(islice(rows, MAX_ROWS_ABOVE_HEADER + 1)):
            header = Header(names, separator, above, rows.line_num)
            rank = (lacking(names, wanted, reading), sum(map(bool, names)) < 2, above)
            if rank == (0, False, 0):
                return header
            candidates.append((rank, header))
    return min(candidates, key=lambda candidate: candidate[0])[1]


class CsvFile(Sheet):
    """DuckDB reads it, and cannot say which line a row is from: `_rows` does, when it matters."""

    def __init__(self, file: TextFile, header: Header, reading: Reading) -> None:
        super().__init__(file.name, header.names, reading)
        self._file, self._header = file, header
        self.has_semicolons = header.separator == ";"
        self._evened: ScratchFile | None = None
        if header.last_line > header.rows_above + 1:
            self._even_out()

    def read(self, spellings: Mapping[str, str]) -> Iterator[Block]:
        done = 0
        for batch in self._batches(self.indexes(spellings)):
            block = self.tidied(Block.of([*spellings], batch, done), spellings)
            done += len(batch)
            if len(block):
                yield block

    def place(self, number: int) -> str:
        with suppress(StopIteration):
            return f"line {next(islice(self._rows(), number, None))[0]}"
        return f"row {number + 1} below the header"

    def _batches(self, indexes: Sequence[int]) -> Iterator[pa.RecordBatch]:
        done = 0
        if not self._evened:
            with suppress(FeedskewError):
                for batch in query(self._sql(indexes), self.name):
                    done += len(batch)
                    yield batch
                return
            self._even_out()
        yield from query(f"{self._sql(indexes)} OFFSET {done}", self.name)

    def _sql(self, indexes: Sequence[int]) -> str:
        path = self._evened.path if self._evened else self._file.path
        types = ", ".join(f"c{index}: 'VARCHAR'" for index in range(len(self.column_names)))
        return f"""SELECT {", ".join(f"c{index}" for index in indexes)} FROM read_csv(
            {path_literal(path)}, auto_detect = false, hive_partitioning = false,
            skip = {0 if self._evened else self._header.rows_above}, header = true,
            columns = {{{types}}}, delim = {literal(self._header.separator)},
            quote = '"', escape = '"')"""

    def _even_out(self) -> None:
        """Copy the rows without what DuckDB refuses: lines of spaces, comments, mixed line ends."""
        evened = ScratchFile()
        with evened.writing(errors="strict") as copy:
            writer = csv.writer(copy, delimiter=self._header.separator, quoting=csv.QUOTE_ALL)
            writer.writerow(range(len(self.column_names)))  # DuckDB learns the line end from it
            for line, cells in self._rows(strict=True):
                try:
                    writer.writerow(cells)
                except UnicodeEncodeError:
                    raise self._fault(line, "it is not UTF-8; save the file as CSV UTF-8") from None
        self._evened = evened

    def _rows(self, strict: bool = False) -> Iterator[tuple[int, list[str]]]:
        """The rows that DuckDB gives, each with the line that it starts on."""
        width, line = len(self.column_names), self._header.last_line + 1
        named = max((index + 1 for index, name in enumerate(self.column_names) if name), default=1)
        csv.field_size_limit(max(csv.field_size_limit(), _MAX_LINE_BYTES))
        with self._file.open() as text:
            lines, separator = islice(text, line - 1, None), self._header.separator
            rows = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
            try:
                for cells in rows:
                    if len(cells) == width:
                        yield line, cells
                    elif max(len(cells), 1) >= named and not "".join(cells[width:]).strip():
                        yield line, (cells + [""] * width)[:width]
                    elif "".join(cells).strip() and not (len(cells) == 1 and cells[0][0] == "#"):
                        raise self._fault(line, _uneven(len(cells), width))
                    line = self._header.last_line + rows.line_num + 1
            except csv.Error:
                raise self._fault(line, _UNENDING) from None

    def _fault(self, line: int, problem: str) -> FeedskewError:
        return FeedskewError(f"{self.name}, line {line}: {problem}.")


def _uneven(cells: int, width: int) -> str:
    way_out = "quote cells that hold the separator" if cells > width else "complete or remove it"
    return f"the header has {width} cells, but this row has {cells}; {way_out}"
