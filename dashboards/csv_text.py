"""Tables as CSV that is safe to open in a spreadsheet."""

import csv
from types import SimpleNamespace
from typing import IO

import pyarrow as pa

from monitors.measures import plain_columns

# An apostrophe is guarded too, so that the guard can be taken off again.
_GUARDED_STARTS = ("=", "+", "-", "@", "\t", "\r", "'")
_ROWS_AT_ONCE = 1 << 16


def write_csv(file: IO[str], table: pa.Table, header: bool = True) -> None:
    # Python quotes a carriage return only if its lines end in one, so that is taken off after.
    writer = csv.writer(SimpleNamespace(write=lambda line: file.write(f"{line[:-2]}\n")))
    if header:
        writer.writerow(map(_to_cell, table.column_names))
    for start in range(0, len(table), _ROWS_AT_ONCE):
        columns = plain_columns(table[start : start + _ROWS_AT_ONCE])
        for field in table.schema:
            if pa.types.is_string(field.type):
                columns[field.name] = [_to_cell(cell) for cell in columns[field.name]]
        writer.writerows(zip(*columns.values(), strict=True))


def _to_cell(cell: str | None) -> str | None:
    """A leading apostrophe keeps a spreadsheet from running a name as a formula."""
    return f"'{cell}" if cell and cell.startswith(_GUARDED_STARTS) else cell


def from_cell(cell: str) -> str:
    return cell.removeprefix("'")
