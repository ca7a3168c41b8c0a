"""From rows to result tables, and from a sorted table to its groups."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa

TEXT, COUNT, REAL = pa.string(), pa.int64(), pa.float64()

LEVEL_COLUMNS = {"viewers": COUNT, "mean": REAL, "low": REAL, "high": REAL, "reason": TEXT}
"""Those of a `Level`."""

DIFFERENCE_COLUMNS = (
    {"n_a": COUNT, "n_b": COUNT, "difference": REAL, "low": REAL, "high": REAL}
    | {"test": TEXT}
    | dict.fromkeys(("statistic", "df", "p_value", "p_adjusted"), REAL)
)
"""Those of a `Difference`."""


def table_of(rows: Sequence[Sequence[Any]], columns: Mapping[str, pa.DataType]) -> pa.Table:
    cells = zip(*rows, strict=True) if rows else [()] * len(columns)
    return pa.table([*map(pa.array, cells, columns.values())], [*columns])


def groups(table: pa.Table, *keys: str) -> Iterator[tuple[list[Any], pa.Table]]:
    """Each value of the keys with its rows, from a table that is sorted by them.

    >>> [(key, len(rows)) for key, rows in groups(pa.table({"feed": [None, "a", "a"]}), "feed")]
    [([None], 1), (['a'], 2)]
    """
    numbered = table.select(keys).append_column("row", [np.arange(len(table))])
    starts = numbered.group_by(keys).aggregate([("row", "min")])["row_min"].to_pylist()
    for start, stop in pairwise([*sorted(starts), len(table)]):
        yield [table[key][start].as_py() for key in keys], table[start:stop]
