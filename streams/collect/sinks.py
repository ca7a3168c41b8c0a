"""Where collected pages go. A sink can take one delivery twice, and holds it once."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from monitors.errors import FeedskewError

_OTHER_FORMATS = {".csv", ".tsv", ".parquet", ".xlsx", ".gz", ".zst"}


class Delivery(NamedTuple):
    """Pages of one viewer."""

    receipt: str
    """From the sink, before the first try: how it will know the delivery again."""
    viewer: str
    pages: Sequence[str]


class Sink(Protocol):
    name: str

    def receipt(self) -> str: ...
    def deliver(self, delivery: Delivery) -> None: ...
    def deliver_again(self, delivery: Delivery) -> None:
        """After a kill, which may have come before, during or after `deliver`."""


def open_private(path: Path, flags: int) -> int:
    """A descriptor of a file that only its owner can read."""
    path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    descriptor = os.open(path, flags | os.O_CREAT, 0o600)
    path.chmod(0o600)
    return descriptor


class FileSink:
    """JSON Lines. It is opened for each delivery, so it may be moved away between them."""

    def __init__(self, path: Path) -> None:
        self._path, self.name = path, str(path.resolve())
        if str(path) == "-":
            raise FeedskewError(
                "--out takes a file, since a pipe can lose pages. To watch it live: "
                "tail -F -n +1 FILE | feedskew monitor - --serve"
            )
        is_other = path.exists() and not (path.is_file() and self._read(0, 1) in (b"", b"{"))
        if is_other or path.suffix.lower() in _OTHER_FORMATS:
            raise FeedskewError(f"--out is a file of JSON Lines, as in feed.jsonl; not {path}.")
        self._append(b"")

    def receipt(self) -> str:
        return str(self._size())

    def deliver(self, delivery: Delivery) -> None:
        is_mid_line = self._read(max(self._size() - 1, 0), 1) not in (b"", b"\n")
        self._append(b"\n" * is_mid_line + _lines(delivery))

    def deliver_again(self, delivery: Delivery) -> None:
        lines = _lines(delivery)
        written = self._read(int(delivery.receipt)).removeprefix(b"\n")
        if written and lines.startswith(written):
            self._append(lines[len(written) :])
        elif lines not in written:
            self.deliver(delivery)

    def _size(self) -> int:
        return self._path.stat().st_size if self._path.exists() else 0

    def _read(self, start: int, length: int = -1) -> bytes:
        if not self._size():
            return b""
        with self._path.open("rb") as file:
            file.seek(start)
            return file.read(length)

    def _append(self, data: bytes) -> None:
        with open(open_private(self._path, os.O_WRONLY | os.O_APPEND), "ab") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())


def _lines(delivery: Delivery) -> bytes:
    return "".join(f"{page}\n" for page in delivery.pages).encode()
