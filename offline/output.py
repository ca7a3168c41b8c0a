"""The results of an offline run: `results.duckdb`, CSV files and `report.html`."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import duckdb
import pyarrow as pa

from dashboards.csv_text import write_csv
from dashboards.report import Report, html
from monitors.cores import THREADS
from monitors.errors import FeedskewError
from monitors.measures import TIME
from replay.readers.database import BATCH_ROWS, cause, identifier

DATABASE, REPORT = "results.duckdb", "report.html"

# A join or sort that needs more spills to disk.
_MEMORY_LIMIT = f"{max(THREADS, 2)}GB"


class Output:
    def __init__(self, drafts: Path, scratch: Path, database: duckdb.DuckDBPyConnection) -> None:
        self._drafts, self._names = drafts, set[str]()
        self.scratch = scratch
        """A private folder, which goes when the run ends."""
        self.database = database
        """`results.duckdb`."""

    def store(self, name: str, table: pa.Table) -> None:
        """Add rows to a table of the database. The first rows create it."""
        self.add(name, "FROM rows", table)

    def add(
        self, name: str, sql: str, rows: pa.Table | None = None, values: Sequence[object] = ()
    ) -> None:
        """Add a query's rows to a table. The query may read `rows`."""
        verb = f"INSERT INTO {name} BY NAME" if name in self._names else f"CREATE TABLE {name} AS"
        self._names.add(name)
        if rows is not None:
            self.database.register("rows", rows)
        self.database.execute(f"{verb} {sql}", values)
        if rows is not None:
            self.database.unregister("rows")

    def fetch(self, sql: str, *values: object) -> pa.Table:
        table = self.database.sql(sql, params=values or None).to_arrow_table()
        fields = [f.with_type(TIME) if pa.types.is_timestamp(f.type) else f for f in table.schema]
        return table.cast(pa.schema(fields))

    def tables(self) -> dict[str, pa.Table]:
        """Every table of the database, in memory."""
        listed = "FROM duckdb_tables() WHERE database_name = current_database() ORDER BY table_name"
        names = self.fetch(listed)["table_name"].to_pylist()
        return {name: self.fetch(f"FROM {identifier(name)}") for name in names}

    def write_csv(self, name: str, table: pa.Table) -> None:
        with (self._drafts / f"{name}.csv").open("w", encoding="utf-8", newline="") as file:
            write_csv(file, table)

    def write_report(self, report: Report) -> None:
        (self._drafts / REPORT).write_text(html(report), encoding="utf-8")


def stream(database: duckdb.DuckDBPyConnection, query: str) -> Iterator[pa.RecordBatch]:
    """On any thread."""
    with database.cursor() as cursor:
        yield from cursor.sql(query).to_arrow_reader(4 * BATCH_ROWS)


@contextmanager
def output(out: str | os.PathLike[str] | None) -> Iterator[Output]:
    """Files replace those of an earlier run only once all are whole. With no `out`, none is kept.

    A folder that cannot be written is found out at once, before the work.
    """
    folder = None if out is None else Path(out)
    try:
        with ExitStack() as stack:
            scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="feedskew-")))
            if folder:
                folder.mkdir(parents=True, exist_ok=True)
            drafting = tempfile.TemporaryDirectory(prefix=".partial-", dir=folder or scratch)
            drafts = Path(stack.enter_context(drafting))
            with _connect(drafts / DATABASE, scratch) as database:
                yield Output(drafts, scratch, database)
            if folder:
                _publish(drafts, folder)
    except duckdb.OutOfMemoryException as error:
        raise FeedskewError(
            f"DuckDB ran out of memory, or of room to spill to: {cause(error)} If the temporary "
            "folder is full, set TMPDIR; if not, give fewer days or traits at a time."
        ) from error
    except (OSError, duckdb.IOException) as error:
        raise FeedskewError(
            f"Cannot write the results: {error}. Choose another --out, or if the temporary folder "
            "is full, set TMPDIR."
        ) from error


def _connect(path: Path, scratch: Path) -> duckdb.DuckDBPyConnection:
    database = duckdb.connect(
        path,
        config={
            "memory_limit": _MEMORY_LIMIT,
            "threads": THREADS,
            "temp_directory": str(scratch / "spilled"),
            "autoinstall_known_extensions": False,
        },
    )
    database.execute("SET GLOBAL TimeZone = 'UTC'; SET enable_progress_bar = false")
    return database


def _publish(drafts: Path, folder: Path) -> None:
    names = sorted(draft.name for draft in drafts.iterdir())
    for name in names:
        if (folder / name).is_dir():
            raise IsADirectoryError(f"{folder / name} is a folder")
    # DuckDB would apply the log of someone's changes to the old database to the new one.
    (folder / f"{DATABASE}.wal").unlink(missing_ok=True)
    for name in names:
        (drafts / name).replace(folder / name)
