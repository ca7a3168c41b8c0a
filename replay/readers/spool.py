"""Keeps what was made of a text, so that it need not be parsed a second time."""

import pickle
import shutil
import tempfile
import threading
import weakref
from collections.abc import Iterator
from contextlib import suppress
from typing import Generic, TypeVar

_BYTES_IN_MEMORY = 32 << 20

_Part = TypeVar("_Part")


class Spool(Generic[_Part]):
    """In a file without a name, which no other user can read and no crash can leave behind."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(_BYTES_IN_MEMORY)  # noqa: SIM115
        self._close = weakref.finalize(self, self._file.close)
        self._starts: list[int] = []
        self._lock = threading.Lock()
        self._has_room = True

    def __len__(self) -> int:
        """0 once it has given up for lack of room."""
        return len(self._starts)

    def add(self, part: _Part) -> None:
        if not self._has_room:
            return
        self._starts.append(start := self._file.tell())
        try:
            pickle.dump(part, self._file, pickle.HIGHEST_PROTOCOL)
            self._file.flush()
            self._has_room = start < _BYTES_IN_MEMORY or start < _free_bytes()
        except OSError:
            self._has_room = False
        if not self._has_room:
            self._starts.clear()
            with suppress(OSError):  # closing tries the failed write again
                self._close()

    def __iter__(self) -> Iterator[_Part]:
        for start in self._starts:
            with self._lock:
                self._file.seek(start)
                part: _Part = pickle.load(self._file)
            yield part


def _free_bytes() -> int:
    return shutil.disk_usage(tempfile.gettempdir()).free
