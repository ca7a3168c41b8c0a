"""A text file, as DuckDB can read it: in UTF-8."""

import codecs
import io
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

import pyarrow as pa

from monitors.errors import FeedskewError
from replay.readers.database import ScratchFile

_BEGINNING_BYTES = 1 << 16


class TextFile:
    def __init__(self, path: Path) -> None:
        self.name, self.path = str(path), path
        self.first_bytes = self._first_bytes()
        if self.first_bytes.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            self.copy_as_utf8("utf-16")

    @property
    def beginning(self) -> str:
        return self.first_bytes.decode("utf-8-sig", errors="replace")

    @contextmanager
    def open(self, encoding: str = "utf-8-sig") -> Iterator[TextIO]:
        """Bytes that are not UTF-8 come through as surrogates, so that a line can be named."""
        errors = "surrogateescape" if encoding == "utf-8-sig" else "strict"
        with self._reading(), pa.input_stream(self.path) as stream:
            yield io.TextIOWrapper(stream, encoding, errors, newline="")

    def copy_as_utf8(self, encoding: str = "utf-8-sig") -> None:
        """Without a byte-order mark. The copy is read from then on."""
        self._copy = ScratchFile()
        with self.open(encoding) as text, self._copy.writing() as copy:
            shutil.copyfileobj(text, copy)
        self.path = self._copy.path
        self.first_bytes = self._first_bytes()

    def _first_bytes(self) -> bytes:
        with self._reading(), pa.input_stream(self.path) as stream:
            return bytes(stream.read(_BEGINNING_BYTES))

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (OSError, UnicodeError, pa.ArrowException) as error:
            raise FeedskewError(f"Cannot read {self.name}: {error}") from error
