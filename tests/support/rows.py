"""Reading and comparing result rows."""

import csv
from datetime import datetime

import pyarrow as pa

from tests.support.naive import without

_TEXT = ("window_end", "feed", "trait", "viewer")


def read_csv(path):
    with path.open(newline="", encoding="utf-8") as file:
        return [
            {
                name: (cell if name in _TEXT else float(cell)) if cell else None
                for name, cell in row.items()
            }
            for row in csv.DictReader(file)
        ]


def table_of(rows, *optional):
    """Impressions given as dicts with times in milliseconds."""
    text = dict.fromkeys(("viewer", "author", "feed", "via", *optional), pa.string())
    schema = pa.schema({"time": pa.timestamp("ms"), "promoted": pa.bool_(), **text})
    return pa.Table.from_pylist(rows, schema)


def assert_same_rows(actual, expected, ignoring=()):
    """In any order, to the last of the twelve decimals."""
    actual, expected = _ordered(actual, ignoring), _ordered(expected, ignoring)
    assert [_key(row) for row in actual] == [_key(row) for row in expected]
    for got, wanted in zip(actual, expected, strict=True):
        assert got.keys() == wanted.keys()
        for name, value in wanted.items():
            if isinstance(value, float) and got[name] is not None:
                assert abs(got[name] - value) < 1.5e-12, (name, got, wanted)
            else:
                assert got[name] == value, (name, got, wanted)


def _ordered(rows, ignoring):
    rows = rows.to_pylist() if isinstance(rows, pa.Table) else rows
    rows = [without(row, *ignoring) | {"window_end": _moment(row["window_end"])} for row in rows]
    return sorted(rows, key=_key)


def _moment(end):
    return (datetime.fromisoformat(end) if isinstance(end, str) else end).timestamp()


def _key(row):
    return tuple(row.get(name) or "" for name in _TEXT)
