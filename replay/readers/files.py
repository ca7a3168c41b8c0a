"""From what users give as a table to sources."""

import glob
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from monitors.errors import FeedskewError
from replay.readers.exports.export_file import ExportFile
from replay.readers.opening import Opener
from replay.readers.reading import Reading
from replay.readers.source import MemorySource, Source

Table = Any
"""A path or glob, a list of those, a pandas or Polars data frame, or an Arrow table."""

ARCHIVE_IMPRESSIONS = "impressions"

_DATA_SUFFIXES = {".csv", ".tsv", ".xlsx", ".json", ".jsonl", ".ndjson", ".parquet"}
_COMPRESSED_SUFFIXES = {".gz", ".zst"}
# How the names of checksums, locks and unfinished copies start.
_HIDDEN = (".", "~$")
_HIDDEN_OR_SPARKS = (*_HIDDEN, "_")


def open_table(table: Table, name: str, wanted: Sequence[str], reading: Reading) -> list[Source]:
    """`wanted` are the columns by which a header is known."""
    if isinstance(table, Source):
        return [table]
    if not isinstance(table, str | os.PathLike | list | tuple):
        source = MemorySource(f"the {name} table", table)
        source.is_whole, source.viewer = True, reading.viewer if name == "impressions" else None
        return [source]
    opener = Opener(name, wanted, reading)
    # A viewer's name may well start with an underscore.
    hidden = _HIDDEN if reading.viewer_from else _HIDDEN_OR_SPARKS
    sources = {file: opener.open(file) for file in expand(table, hidden)}
    if name == "impressions":
        _name_viewers(sources, reading)
    return [*sources.values()]


def expand(paths: Table, hidden: tuple[str, ...] = _HIDDEN_OR_SPARKS) -> list[Path]:
    """Files, globs and folders as a list of files, each once."""
    patterns = paths if isinstance(paths, list | tuple) else [paths]
    files: dict[Path, Path] = {}
    for pattern in map(os.fspath, patterns):
        matches = [pattern] if Path(pattern).exists() else glob.glob(pattern, recursive=True)  # noqa: PTH207
        found = [file for match in sorted(matches) for file in _files_in(Path(match), hidden)]
        if not found:
            raise FeedskewError(f"Found no data file at {pattern}. Check the path.")
        files |= {file.resolve(): file for file in found}
    return list(files.values())


def _files_in(path: Path, hidden: tuple[str, ...]) -> list[Path]:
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
        if not any(part.startswith(hidden) for part in file.relative_to(folder).parts)
    )


def _name_viewers(sources: dict[Path, Source], reading: Reading) -> None:
    exports = [source for source in sources.values() if isinstance(source, ExportFile)]
    if len(exports) > 1 and not (reading.viewer or reading.viewer_from):
        raise FeedskewError(
            f"An export does not say whose feed it is, and there are {len(exports):,} of them. "
            "Add --viewer NAME if all are one account's, --viewer-from folder if each account "
            "has a folder, or --viewer-from file if each has one file."
        )
    for file, source in sources.items():
        if reading.viewer_from == "folder":
            source.viewer = Path(os.path.abspath(file)).parent.name  # noqa: PTH100
        elif reading.viewer:
            source.viewer = reading.viewer
        elif reading.viewer_from == "file" or isinstance(source, ExportFile):
            source.viewer = (
                file.with_suffix("") if file.suffix in _COMPRESSED_SUFFIXES else file
            ).stem
