"""Keeps parsed batches, so that text need not be parsed a second time."""

import shutil
import tempfile
import threading
import weakref
from collections.abc import Iterator

import pyarrow as pa

_BYTES_IN_MEMORY = 32 << 20


class Spool:
    """In a file without a name, which no other user can read and no crash can leave behind."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(_BYTES_IN_MEMORY)  # noqa: SIM115
        self._close = weakref.finalize(self, self._file.close)
        self._parts: list[tuple[int, int, pa.Schema]] = []
        self._lock = threading.Lock()
        self.is_whole = True
        """False once it has given up for lack of room."""

    def add(self, batch: pa.RecordBatch) -> None:
        if not self.is_whole:
            return
        start, packed = self._file.tell(), batch.serialize()
        try:
            self._file.write(packed)
            self._file.flush()
            self.is_whole = start < _BYTES_IN_MEMORY or start < _free_bytes()
        except OSError:
            self.is_whole = False
        self._parts.append((start, len(packed), batch.schema))
        if not self.is_whole:
            self._close()

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        for start, size, schema in self._parts:
            packed = pa.allocate_buffer(size)
            with self._lock:
                self._file.seek(start)
                self._file.readinto(packed)
            yield pa.ipc.read_record_batch(packed, schema)


def _free_bytes() -> int:
    return shutil.disk_usage(tempfile.gettempdir()).free
