"""What CSV files and workbooks share: a header to find, and cells as people leave them."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from monitors.arrays import Bools
from monitors.errors import FeedskewError
from monitors.ids import text_buffers
from replay.readers.cells import may_hold, where
from replay.readers.decimal_marks import with_decimal_points
from replay.readers.reading import Reading
from replay.readers.source import HANDLE_COLUMNS, ID_COLUMNS, Block, Source, folded

MAX_ROWS_ABOVE_HEADER = 50

_NUMERIC = ("followers", "reposts")
_NEVER_MISSING = ("time", "viewer", "feed", "account", "follower", "followed", "handle")
_MISSING = pa.array(["NA", "N/A", "#N/A", "NULL", "NaN", "nan", r"\N"])
_ROUNDED = r"^[0-9]([.,][0-9]+)?[eE]\+[0-9]+$"
_CUT_TO_15_DIGITS = r"^[0-9]{15}000+$"
_IN_THOUSANDS = r"^[0-9]{1,3}(([, \xa0][0-9]{3}){2,}|(\.[0-9]{3}){4,})$"
_ENOUGH_TO_JUDGE = 3


class Sheet(Source):
    is_whole = is_text = True
    has_semicolons = False
    """They are the separator where the comma is the decimal mark."""

    def __init__(self, name: str, column_names: list[str], reading: Reading) -> None:
        self.name, self.column_names, self._reading = name, column_names, reading

    def indexes(self, spellings: Mapping[str, str]) -> list[int]:
        for own in spellings.values():
            if self.column_names.count(own) > 1:
                raise FeedskewError(f"{self.name} has two columns {own!r}. Rename one of them.")
        return [self.column_names.index(own) for own in spellings.values()]

    def tidied(self, block: Block, spellings: Mapping[str, str]) -> Block:
        block.columns = {name: _trimmed(cells) for name, cells in block.columns.items()}
        if (no_data := _is_empty(block) | _is_header(block, spellings)).any():
            block = block.filter(~no_data)
        for name, cells in block.columns.items() if len(block) else ():
            if name not in _NEVER_MISSING and (missing := _is_missing(name, cells)).any():
                block.columns[name] = pc.if_else(missing, None, cells)
                self._reading.notes.add(
                    f"In the column {spellings[name]!r}, {cells[missing.argmax()]} was read as "
                    "an empty cell."
                )
            if name in (*ID_COLUMNS, "post"):
                _object_to_damage(block, block.columns[name])
            elif name in self._reading.numeric or name in _NUMERIC:
                block.columns[name] = with_decimal_points(block, name, self.has_semicolons)
        return block


def lacking(cells: Sequence[str], wanted: Sequence[str], reading: Reading) -> int:
    """How many of the wanted columns a row does not name. The header lacks fewest."""
    names = {*map(folded, cells)}
    return sum(
        not names & {folded(reading.renames.get(name, name)), HANDLE_COLUMNS.get(name)}
        for name in wanted
    )


def _trimmed(cells: pa.StringArray) -> pa.StringArray:
    # Spreadsheets leave no-break spaces, whose last byte this is.
    if not may_hold(cells, b" \t\xa0"):
        return cells
    cells = pc.utf8_trim(cells, " \t\xa0")
    return pc.if_else(pc.equal(cells, ""), None, cells)


def _is_empty(block: Block) -> Bools:
    if not all(cells.null_count for cells in block.columns.values()):
        return np.zeros(len(block), np.bool_)
    return np.asarray(np.all([where(cells.is_null()) for cells in block.columns.values()], 0))


def _is_header(block: Block, spellings: Mapping[str, str]) -> Bools:
    """Files that were joined end to end have it more than once."""
    is_header = np.ones(len(block), np.bool_)
    for name, cells in block.columns.items():
        if not (is_header := is_header & where(pc.equal(cells, spellings[name].strip()))).any():
            break
    return is_header


def _is_missing(name: str, cells: pa.StringArray) -> Bools:
    """As R, pandas and databases write a missing value."""
    if cells.null_count == len(cells) or not may_hold(cells, b"Nn"):
        return np.zeros(len(cells), np.bool_)
    missing = np.diff(text_buffers(cells)[0]) <= 4
    missing[missing] = where(pc.is_in(cells.filter(missing), _MISSING))
    if missing.any() and name not in ID_COLUMNS:
        # Among codes of two capitals, NA is Namibia or North America.
        others = cells.filter(~missing).unique()
        if pc.all(pc.match_substring_regex(others, "^[A-Z]{2}$")).as_py():
            missing &= where(pc.not_equal(cells, "NA"))
    return missing


def _object_to_damage(block: Block, ids: pa.StringArray) -> None:
    rounded = (
        "the id {} was rounded by a spreadsheet, and its last digits are lost; go back to the "
        "original, and import that column as text"
    )
    if may_hold(ids, b"+"):
        block.object_to(where(pc.match_substring_regex(ids, _ROUNDED)), rounded, ids)
    if may_hold(ids, b".") and pc.any(pc.ends_with(ids, ".0")).as_py():
        block.object_to(
            where(pc.match_substring_regex(ids, r"^[0-9]+\.0$")),
            "the id {} was saved as a float; save that column as text or as whole numbers",
            ids,
        )
    lengths = np.diff(text_buffers(ids)[0])
    if re.match(_IN_THOUSANDS, ids[lengths.argmax()].as_py() or ""):
        block.object_to(
            where(pc.match_substring_regex(ids, _IN_THOUSANDS)),
            "the id {} was formatted as a number; save that column as text",
            ids,
        )
    # One long id may end in zeros by chance, but not all of them.
    is_long = lengths >= 18
    if is_long.sum() >= _ENOUGH_TO_JUDGE and ids[is_long.argmax()].as_py().endswith("000"):
        is_cut = where(pc.match_substring_regex(ids, _CUT_TO_15_DIGITS))
        if (is_cut == is_long).all() and len(ids.filter(is_cut).unique()) >= _ENOUGH_TO_JUDGE:
            block.object_to(is_cut, rounded, ids)
