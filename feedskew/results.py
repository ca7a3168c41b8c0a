"""The files in `--out`."""

import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

from dashboards.csv_text import write_csv
from monitors.drift.alert import alert_table
from monitors.errors import FeedskewError
from monitors.local import Published
from replay.readers.screening import Rejection

VIEWERS, REJECTED = "viewers.parquet", "rejected.jsonl"


class ResultFiles:
    """Files replace those of an earlier run only when whole, unless they are to be `followed`."""

    def __init__(self, folder: Path, followed: bool) -> None:
        self.folder, self._followed = folder, followed
        self.paths: dict[str, Path] = {}
        self._files = ExitStack()
        self._csv: dict[str, IO[str]] = {}
        self._rejected: IO[str] | None = None
        self._viewers: pq.ParquetWriter | None = None

    @contextmanager
    def writing(self, nothing: Published) -> Iterator[None]:
        """`nothing` has no rows, and gives the columns."""
        try:
            with self._files:
                self.folder.mkdir(parents=True, exist_ok=True)
                for name, table in _csv_tables(nothing).items():
                    self._csv[name] = self._open(name)
                    self._write_csv(name, table, header=True)
                if nothing.viewers is not None:
                    writer = pq.ParquetWriter(self._draft(VIEWERS), nothing.viewers.schema)
                    self._viewers = self._files.enter_context(writer)
                yield
            for name, draft in self.paths.items():
                draft.replace(self.folder / name)
        except OSError as error:
            raise FeedskewError(
                f"Cannot write to {self.folder}: {error.strerror or error}. Choose another --out."
            ) from error
        finally:
            for name, draft in self.paths.items():
                if draft.name != name and draft.exists():
                    draft.unlink()

    def write(self, published: Published) -> None:
        for name, table in _csv_tables(published).items():
            self._write_csv(name, table, header=False)
        if self._viewers and published.viewers:
            self._viewers.write_table(published.viewers)

    def keep(self, line: int, text: bytes, rejection: Rejection) -> None:
        self._rejected = self._rejected or self._open(REJECTED)
        entry: dict[str, Any] = {
            "line": line,
            "reason": str(rejection.reason),
            "detail": rejection.detail,
            "items": rejection.items,
            "record": text.decode(errors="surrogateescape"),
        }
        print(json.dumps(entry), file=self._rejected, flush=True)

    def _write_csv(self, name: str, table: pa.Table, header: bool) -> None:
        write_csv(self._csv[name], table, header)
        self._csv[name].flush()

    def _open(self, name: str) -> IO[str]:
        return self._files.enter_context(self._draft(name).open("w", encoding="utf-8", newline=""))

    def _draft(self, name: str) -> Path:
        in_place = self._followed and name != VIEWERS
        self.paths[name] = self.folder / (name if in_place else f".{name}.partial")
        return self.paths[name]


def _csv_tables(published: Published) -> dict[str, pa.Table]:
    return {"windows.csv": published.windows, "alerts.csv": alert_table(published.alerts)}
