"""A file's format is told from how it begins."""

import codecs
import re
from collections.abc import Sequence
from pathlib import Path

from monitors.errors import FeedskewError
from monitors.hashtable import Numbering
from replay.readers.csv_file import CsvFile, find_header
from replay.readers.edge_list import EdgeList
from replay.readers.exports.export_file import ImpressionsExport, PostsExport
from replay.readers.exports.formats import POSTS_ONLY, format_of
from replay.readers.json_file import JsonFile, first_records
from replay.readers.parquet_file import ParquetFile
from replay.readers.reading import Reading
from replay.readers.sheet import lacking
from replay.readers.source import Source
from replay.readers.text_file import TextFile
from replay.readers.workbook import Workbook

_UNREAD_SUFFIXES = {".bz2", ".xz", ".lz4", ".zip", ".7z", ".tar", ".xls", ".ods", ".numbers"}
_EXPORTS = {"impressions": ImpressionsExport, "posts": PostsExport}
_JSON = re.compile(r"\s*(\{|\[\s*([{\[\]]|$))")
_MAX_FIRST_RECORD = 32 << 20


class Opener:
    """Opens the files of one table."""

    def __init__(self, table: str, wanted: Sequence[str], reading: Reading) -> None:
        """`wanted` are the columns by which a header is known."""
        self._table, self._wanted, self._reading = table, wanted, reading
        self._met = Numbering()

    def open(self, path: Path) -> Source:
        if path.suffix.lower() in _UNREAD_SUFFIXES:
            raise FeedskewError(
                f"Cannot read {path}. Save it as CSV, xlsx, JSON Lines or Parquet; .gz and .zst "
                "are read too."
            )
        file = TextFile(path)
        if file.first_bytes.startswith(b"PAR1"):
            return ParquetFile(path)
        if file.first_bytes.startswith(b"PK\3\4"):
            return Workbook(path, self._wanted, self._reading)
        text = file.beginning
        if not text.strip():
            raise FeedskewError(f"{path} is empty. Check the path, or leave the file out.")
        if "\0" in text:
            raise FeedskewError(f"{path} is not text in UTF-8. Save it again as CSV in UTF-8.")
        return self._json(file) if _JSON.match(text) else self._delimited(file)

    def _delimited(self, file: TextFile) -> Source:
        header, reading = find_header(file, self._wanted, self._reading), self._reading
        has_no_header = lacking(header.names, self._wanted, reading) == len(self._wanted)
        if self._table == "follows" and has_no_header:
            return EdgeList.recognised(file, reading) or CsvFile(file, header, reading)
        return CsvFile(file, header, reading)

    def _json(self, file: TextFile) -> Source:
        if not (records := first_records(file.beginning)):
            with file.open() as text:
                records = first_records(text.read(_MAX_FIRST_RECORD), 1)
        table = JsonFile(file, records)
        export = _EXPORTS.get(self._table)
        if export and lacking(table.first_fields, self._wanted, self._reading):
            # An empty page of Mastodon's has nothing else to be known by.
            kind = "Mastodon" if file.beginning.strip() == "[]" else format_of(records)
            if kind == POSTS_ONLY and export is ImpressionsExport:
                raise FeedskewError(
                    f"{file.name} holds tweets from {kind}, which say what was posted but not "
                    "who saw it. Give it to `feedskew experiment` as --posts."
                )
            if kind:
                return export(file, kind, self._met, self._reading)
        if file.first_bytes.startswith(codecs.BOM_UTF8):  # which DuckDB takes for broken JSON
            file.copy_as_utf8()
        return table
