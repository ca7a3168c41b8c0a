"""Accepted impressions and window rows as Parquet, in a folder for each day."""

import os
import uuid
from contextlib import suppress
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from monitors.errors import FeedskewError
from monitors.windows import time_text
from replay.readers.files import ARCHIVE_IMPRESSIONS

_DAY_MS = 86_400_000
_FORMAT = {"feedskew.format": "1"}


class Archive:
    """A file's name and rows follow from the log, so work that is repeated adds nothing."""

    def __init__(self, folder: Path, pipeline: str) -> None:
        self._folder, self._pipeline = folder, pipeline
        self._drafts = folder / ".partial"
        try:
            self._drafts.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise self._unwritable(error) from error

    def write_impressions(self, partition: int, end_ms: int, impressions: pa.Table) -> None:
        days = np.asarray(impressions["time"].cast(pa.int64())) // _DAY_MS
        for day in np.unique(days).tolist():
            rows = impressions.filter(days == day)
            self._write(ARCHIVE_IMPRESSIONS, day, f"{_stamp(end_ms)}-p{partition}", rows)

    def write_window(self, end_ms: int, rows: pa.Table) -> None:
        self._write("windows", (end_ms - 1) // _DAY_MS, _stamp(end_ms), rows)

    def _write(self, kind: str, day: int, name: str, rows: pa.Table) -> None:
        date = time_text(day * _DAY_MS)[:10]
        target = self._folder / kind / date / f"{name}-{self._pipeline}.parquet"
        draft_prefix = f"{kind}-{date}-{target.stem}"
        try:
            if not target.exists():
                self._put(rows, self._drafts / f"{draft_prefix}+{uuid.uuid4().hex}", target)
            for abandoned in self._drafts.glob(f"{draft_prefix}+*"):
                abandoned.unlink(missing_ok=True)
        except OSError as error:
            raise self._unwritable(error) from error

    def _put(self, rows: pa.Table, draft: Path, target: Path) -> None:
        target.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("wb") as file:
            pq.write_table(rows.replace_schema_metadata(_FORMAT), file, compression="zstd")
            file.flush()
            os.fsync(file.fileno())
        with suppress(FileNotFoundError):  # another owner was quicker, and has tidied up
            draft.replace(target)
        target.stat()  # raises if the draft went missing in any other way
        for folder in target.parents[:3]:
            descriptor = os.open(folder, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)

    def _unwritable(self, error: OSError) -> FeedskewError:
        return FeedskewError(
            f"Cannot write to the archive {self._folder}: {error}. Put that right and start the "
            "worker again: it will archive what is missing."
        )


def _stamp(time_ms: int) -> str:
    return time_text(time_ms).replace("-", "").replace(":", "")
