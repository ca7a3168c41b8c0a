"""Numbers as spreadsheets write them: 0,5 and 1.234,5 and 1,234,567."""

import pyarrow as pa
import pyarrow.compute as pc

from replay.readers.cells import may_hold, where
from replay.readers.source import Block

_EITHER = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"
_WITH_MARK = {
    ",": r"^[+-]?([1-9]\d{0,2}(\.\d{3})+|\d*)(,\d+([eE][+-]?\d+)?)?$",
    ".": r"^[+-]?([1-9]\d{0,2}(,\d{3})+|\d*)(\.\d+([eE][+-]?\d+)?)?$",
}


def with_decimal_points(block: Block, name: str, expects_commas: bool) -> pa.StringArray:
    """Whether 1,234 is above a thousand only the column's other cells can tell."""
    cells = block.columns[name]
    if not may_hold(cells, b",." if expects_commas else b","):
        return cells
    comma, point = (where(pc.match_substring_regex(cells, form)) for form in _WITH_MARK.values())
    has_commas, has_points = (comma & ~point).any(), (point & ~comma).any()
    if has_commas == has_points:
        block.object_to(
            where(pc.match_substring_regex(cells, _EITHER)),
            f"{name} is {{}}, which may or may not be in thousands; write numbers without "
            "thousands separators, in a file separated by commas",
            cells,
        )
    is_comma = comma if has_commas else comma & ~point
    of_comma = pc.replace_substring(pc.replace_substring(cells, ".", ""), ",", ".")
    of_point = pc.if_else(point, pc.replace_substring(cells, ",", ""), cells)
    return pc.if_else(is_comma, of_comma, of_point)
