"""From what users give as a table to sources. A file's format is told from how it begins."""

import glob
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from monitors.errors import FeedskewError
from replay.readers.csv_file import CsvFile
from replay.readers.json_records import JsonFile
from replay.readers.parquet_file import ParquetFile
from replay.readers.source import MemorySource, Renames, Source

Table = Any
"""A path or glob, a list of those, a pandas or Polars data frame, or an Arrow table."""

ARCHIVE_IMPRESSIONS = "impressions"

_DATA_SUFFIXES = {".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".parquet"}
_UNREAD_SUFFIXES = {".bz2", ".xz", ".lz4", ".zip", ".7z", ".tar", ".xlsx", ".xls"}
_BEGINNING_BYTES = 1 << 16


def open_table(table: Table, name: str, required: Sequence[str], renames: Renames) -> list[Source]:
    if isinstance(table, str | os.PathLike | list | tuple):
        return [_open(file, required, renames) for file in expand(table)]
    return [MemorySource(f"the {name} table", table)]


def expand(paths: Table) -> list[Path]:
    """Files, globs and folders as a list of files, each once."""
    patterns = paths if isinstance(paths, list | tuple) else [paths]
    files: dict[Path, Path] = {}
    for pattern in map(os.fspath, patterns):
        matches = [pattern] if Path(pattern).exists() else glob.glob(pattern, recursive=True)  # noqa: PTH207
        found = [file for match in sorted(matches) for file in _files_in(Path(match))]
        if not found:
            raise FeedskewError(f"Found no data file at {pattern}. Check the path.")
        files |= {file.resolve(): file for file in found}
    return list(files.values())


def _files_in(path: Path) -> list[Path]:
    if path.is_file():
        return [path]
    if not path.is_dir():
        raise FeedskewError(
            f"{path} is not a regular file, and files are read more than once. Save it first, "
            "or pipe JSON lines into `feedskew monitor -`."
        )
    folder = path / ARCHIVE_IMPRESSIONS if (path / ARCHIVE_IMPRESSIONS).is_dir() else path
    return sorted(
        file
        for file in folder.rglob("*")
        if file.is_file() and _DATA_SUFFIXES & {suffix.lower() for suffix in file.suffixes}
        # Where Spark and its like keep checksums and unfinished copies.
        if not any(part.startswith((".", "_")) for part in file.relative_to(folder).parts)
    )


def _open(file: Path, required: Sequence[str], renames: Renames) -> Source:
    if file.suffix.lower() in _UNREAD_SUFFIXES:
        raise FeedskewError(
            f"Cannot read {file}. Save it as CSV, JSON Lines or Parquet; .gz and .zst are read too."
        )
    try:
        with pa.input_stream(file) as stream:
            beginning = stream.read(_BEGINNING_BYTES)
    except (OSError, pa.ArrowException) as error:
        raise FeedskewError(f"Cannot read {file}: {error}") from error
    if beginning.startswith(b"PAR1"):
        return ParquetFile(file)
    text = beginning.decode("utf-8-sig", errors="replace")
    if not text.strip():
        raise FeedskewError(f"{file} is empty. Check the path, or leave the file out.")
    if "\0" in text:
        raise FeedskewError(f"{file} is not text in UTF-8. Save it again as CSV in UTF-8.")
    if text.lstrip().startswith(("{", "[")):
        return JsonFile(file, is_array=text.lstrip().startswith("["))
    return CsvFile(file, text, required, renames)
