"""The process's one DuckDB database, and how text is written into its SQL."""

import atexit
import glob
import re
import tempfile
import uuid
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, TextIO

import duckdb
import pyarrow as pa

from monitors.cores import THREADS
from monitors.errors import FeedskewError

BATCH_ROWS = 1 << 17

# A sort that needs more spills to disk, which leaves the rest of memory to the engine.
_MEMORY_LIMIT = "1GB"


@cache
def _database(threads: int) -> duckdb.DuckDBPyConnection:
    database = duckdb.connect(
        config={
            "memory_limit": _MEMORY_LIMIT,
            "threads": threads,
            "temp_directory": "",
            "autoinstall_known_extensions": False,
            "enable_external_file_cache": False,
        }
    )
    database.execute("SET GLOBAL TimeZone = 'UTC'")
    return database


def query(sql: str, reading: str, **tables: Any) -> Iterator[pa.RecordBatch]:
    """Stream a result, on any thread. A failure becomes a message about what was being read."""
    # A table in memory is one batch, which more threads would only pass back and forth.
    is_one_batch = any(isinstance(table, pa.Table) for table in tables.values())
    with _database(1 if is_one_batch else THREADS).cursor() as cursor:
        cursor.execute("SET enable_progress_bar = false")
        try:
            for name, table in tables.items():
                cursor.register(name, table)
            yield from cursor.sql(sql).to_arrow_reader(BATCH_ROWS)
        except (duckdb.Error, OSError, pa.ArrowException) as error:
            raise FeedskewError(f"Cannot read {reading}: {cause(error)}") from error


@cache
def allow_spilling() -> None:
    _database(THREADS).cursor().execute(f"SET temp_directory = {literal(_private_folder())}")


class ScratchFile:
    """Text for DuckDB to read, which lasts as long as this object does."""

    def __init__(self) -> None:
        self.path = Path(_private_folder(), f"{uuid.uuid4()}.txt")
        weakref.finalize(self, self.path.unlink, missing_ok=True)

    @contextmanager
    def writing(self, errors: str = "surrogateescape") -> Iterator[TextIO]:
        try:
            with self.path.open("w", encoding="utf-8", errors=errors, newline="") as file:
                yield file
        except OSError as error:
            raise FeedskewError(
                f"Cannot write a working copy: {error}. Make room, or set TMPDIR."
            ) from error


@cache
def _private_folder() -> str:
    """Only this user can read it, and it goes when the process ends."""
    folder = tempfile.TemporaryDirectory(prefix="feedskew-")
    atexit.register(folder.cleanup)
    return folder.name


def path_literal(path: Path) -> str:
    """DuckDB takes every path for a glob."""
    return literal(glob.escape(str(path.absolute())))


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def cause(error: Exception) -> str:
    """DuckDB's account of the fault, without its advice on options that users cannot set."""
    account = re.split(r"Possible [fF]ix|Possible Solution|\n\n|Try ", str(error))[0]
    return " ".join(re.sub(r"^([\w ]+ Error: )+", "", account).split())[:400]
