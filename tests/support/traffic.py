"""Made-up impressions on the wire, and the labels that go with them."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
from kafka.partitioner.default import murmur2

from tests.support.naive import without
from tests.support.rows import table_of

AUTHORS = [f"author-{number}" for number in range(12)]
GARBAGE = [b"{", b"\xff\xff\xff\xff\x10", b'{"time": "soon", "viewer": "v"}', b"\x00", b"[]"]


def accounts(version=0):
    return {
        name: {"red": "yes" if n % (3 + version) == 0 else "no"}
        for n, name in enumerate(AUTHORS[:-2])
    }


def accounts_table(version=0):
    return pa.Table.from_pylist([{"account": a} | cells for a, cells in accounts(version).items()])


def home(viewer, partitions):
    """By kafka-python's own murmur2."""
    return (murmur2(viewer.encode()) & 0x7FFFFFFF) % partitions


def page(random, time_ms, viewers=9):
    """The rows of one served page."""
    viewer = random.randrange(viewers)
    head = {"time": time_ms, "viewer": f"viewer-{viewer}", "feed": "ab"[viewer % 2]}
    return [
        head | {"author": random.choice(AUTHORS), "promoted": random.random() < 0.05}
        for _ in range(random.randint(1, 4))
    ]


def arrow_value(table):
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return sink.getvalue().to_pybytes()


def value(rows, as_arrow=False):
    if as_arrow:
        return arrow_value(table_of(rows))
    if len(rows) == 1:
        return json.dumps(rows[0]).encode()
    items = [without(row, "time", "viewer", "feed") for row in rows]
    return json.dumps(without(rows[0], "author", "promoted") | {"items": items}).encode()


def archived(folder):
    """The archive's impressions, in a form that compares with `canonical`."""
    rows = []
    for file in sorted(folder.glob("impressions/*/*.parquet")):
        table = pq.read_table(file)
        rows += table.set_column(0, "time", table["time"].cast(pa.int64())).to_pylist()
    return canonical(rows)


def canonical(rows):
    return sorted(
        tuple(row[n] for n in ("time", "viewer", "author", "feed", "promoted")) for row in rows
    )
