"""Splits rows into files by a key, so that each file's keys can be worked on alone."""

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from replay.readers.database import path_literal
from replay.readers.gathering import gathered

# Or each of many files would get a few rows at a time.
_ROWS_AT_ONCE = 1 << 20
_MAX_OPEN_FILES = 200


def split(batches: Iterator[pa.RecordBatch], key: str, parts: int, scratch: Path) -> list[str]:
    """A query for each part that has rows. Its column `place` keeps their order."""
    count, writers = min(parts, _MAX_OPEN_FILES), dict[int, pq.ParquetWriter]()
    paths = [scratch / f"{key}-{number}.parquet" for number in range(count)]
    with ExitStack() as files:
        for rows in gathered(batches, _ROWS_AT_ONCE):
            part = (np.asarray(rows[key]) % np.uint64(count)).astype(np.uint8)
            rows, sizes = rows.take(np.argsort(part, kind="stable")), np.bincount(part)
            for number in np.flatnonzero(sizes).tolist():
                if number not in writers:
                    writers[number] = files.enter_context(_writer(paths[number], rows.schema))
                writers[number].write(rows.slice(sizes[:number].sum(), sizes[number]))
    return [
        f"SELECT *, file_row_number AS place FROM read_parquet("
        f"{path_literal(paths[number])}, hive_partitioning = false)"
        for number in sorted(writers)
    ]


def _writer(path: Path, schema: pa.Schema) -> pq.ParquetWriter:
    return pq.ParquetWriter(path, schema, use_dictionary=False, write_statistics=False)
