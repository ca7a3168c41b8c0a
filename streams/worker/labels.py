"""The accounts and follows tables as a worker holds them."""

import hashlib
import tempfile
import threading
from collections.abc import Iterable, Sequence
from itertools import starmap
from pathlib import Path

import numpy as np
import pyarrow as pa

from monitors.accounts import Accounts
from monitors.arrays import Keys
from monitors.follows import follow_keys
from monitors.settings import Settings
from monitors.study import Study
from streams.wire.partitioning import partitions_of


def digest(tables: Sequence[Sequence[Path]]) -> str:
    """Of the bytes of each table's files, whatever they are named."""
    whole = hashlib.sha256()
    for files in tables:
        for path in files:
            with path.open("rb") as file:
                whole.update(hashlib.file_digest(file, "sha256").digest())
        whole.update(b"end of table")
    return whole.hexdigest()[:16]


class Labels:
    """The files are read once. Follows wait in an unnamed file until their partition is ours."""

    def __init__(
        self,
        settings: Settings,
        accounts: Accounts | None,
        follows: Iterable[pa.RecordBatch] | None,
        partitions: int,
        version: str,
    ) -> None:
        self.version = version
        self.shared = Study(settings, accounts, None if follows is None else ())
        """The study without anyone's follows."""
        self._file, self._lock = tempfile.TemporaryFile(), threading.Lock()  # noqa: SIM115
        self._pieces: list[list[tuple[int, int]]] = [[] for _ in range(partitions)]
        for batch in follows or ():
            pairs, homes = follow_keys(batch), partitions_of(batch["follower"], partitions)
            ends = np.cumsum(np.bincount(homes, minlength=partitions))
            parts = np.split(pairs[np.argsort(homes)], ends[:-1])
            for pieces, part in zip(self._pieces, parts, strict=True):
                pieces.append((self._file.tell(), self._file.write(part.tobytes())))

    def study(self, partition: int) -> Study:
        if not self._pieces[partition]:
            return self.shared
        pieces = starmap(self._read, self._pieces[partition])
        return Study(self.shared.settings, self.shared.accounts, pieces)

    def _read(self, position: int, length: int) -> Keys:
        with self._lock:
            self._file.seek(position)
            return np.frombuffer(self._file.read(length), np.uint64).reshape(-1, 2)
