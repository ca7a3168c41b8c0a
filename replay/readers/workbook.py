"""An xlsx workbook. The table is the one visible sheet that has the wanted columns."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from monitors.errors import FeedskewError
from replay.readers.reading import Reading
from replay.readers.sheet import MAX_ROWS_ABOVE_HEADER, Sheet, lacking
from replay.readers.source import ID_COLUMNS, Block

_EXACT_BELOW = 1e15  # a spreadsheet keeps 15 digits


class Workbook(Sheet):
    def __init__(self, path: Path, wanted: Sequence[str], reading: Reading) -> None:
        sheets = _sheets(path)
        headers = {
            title: min(
                (lacking(names, wanted, reading), sum(map(bool, names)) < 2, above, names)
                for above, row in enumerate(rows[: MAX_ROWS_ABOVE_HEADER + 1])
                for names in [[_text(cell) or "" for cell in row]]
            )
            for title, rows in sheets.items()
        }
        least = min(header[0] for header in headers.values())
        title, *rivals = (title for title, header in headers.items() if header[0] == least)
        if rivals and least < len(wanted):
            raise FeedskewError(
                f"In {path}, the sheets {title!r} and {rivals[0]!r} both have the wanted columns. "
                "Hide the one that is not meant, or join them."
            )
        *_, self._rows_above, names = headers[title]
        super().__init__(f"{path}, sheet {title!r}", names, reading)
        self._rows = sheets[title][self._rows_above + 1 :]

    def read(self, spellings: Mapping[str, str]) -> Iterator[Block]:
        columns = [
            pa.array([_text(row[index], name) for row in self._rows], pa.string())
            for name, index in zip(spellings, self.indexes(spellings), strict=True)
        ]
        batch = pa.record_batch(columns, [*spellings])
        block = self.tidied(Block.of([*spellings], batch, self._rows_above + 2), spellings)
        if len(block):
            yield block


def _sheets(path: Path) -> dict[str, list[list[Any]]]:
    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            sheets = {
                sheet.name: _rows(book.get_sheet_by_name(sheet.name, load_merged_cells=True))
                for sheet in book.sheets_metadata
                if sheet.visible == SheetVisibleEnum.Visible
            }
    except (CalamineError, OSError) as error:
        raise FeedskewError(
            f"Cannot read {path}: {error}. Save it again as xlsx or CSV."
        ) from error
    if not any(sheets.values()):
        raise FeedskewError(f"{path} is empty. Check the path, or leave the file out.")
    return {title: rows for title, rows in sheets.items() if rows}


def _rows(sheet: CalamineSheet) -> list[list[Any]]:
    """A cell that is merged down several rows, as for a group's condition, holds for each."""
    rows: list[list[Any]] = sheet.to_python(skip_empty_area=False)
    for (top, left), (bottom, _) in sheet.merged_cell_ranges:
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    return rows


def _text(cell: Any, column: str = "") -> str | None:
    """As the cell would stand in a CSV file. Every number is a float, ids too."""
    if isinstance(cell, bool):
        return str(cell).lower()
    if isinstance(cell, float | int):
        if abs(cell) >= _EXACT_BELOW and column in (*ID_COLUMNS, "post"):
            return f"{cell:.5E}"
        if float(cell).is_integer():
            return str(int(cell))
    return str(cell) or None
