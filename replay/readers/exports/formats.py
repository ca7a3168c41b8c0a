"""The formats of exports, and how a file's records become pages."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from monitors.errors import FeedskewError
from replay.readers.exports import bluesky, mastodon, x_v1, x_v2, zeeschuimer
from replay.readers.exports.item import Json, Page
from replay.readers.text_file import TextFile

Format = Callable[[Json], Page | None]
"""Gives None for a record of another format."""

POSTS_ONLY = "Twitter API v1.1"
FORMATS: dict[str, Format] = {
    "Zeeschuimer": zeeschuimer.page,
    "Bluesky": bluesky.page,
    "Mastodon": mastodon.page,
    POSTS_ONLY: x_v1.page,
    "X API v2": x_v2.page,
}

_MISSHAPEN = (KeyError, TypeError, AttributeError, ValueError)
_SPACE = re.compile(r"\s*")
# Python's own, since browsers cut texts within an emoji, and faster parsers refuse the half.
_DECODER = json.JSONDecoder(strict=False)


def format_of(records: Sequence[Any]) -> str | None:
    for record in records:
        for name, page_of in FORMATS.items() if isinstance(record, dict) else ():
            try:
                if page_of(record):
                    return name
            except (FeedskewError, *_MISSHAPEN):  # reported with its line, when the file is read
                return name
    return None


def pages_by_line(file: TextFile, name: str) -> Iterator[tuple[int, list[Page]]]:
    """For each JSON value in the file, the line it starts on and the pages that it holds."""
    for line, value in _values(file):
        try:
            pages = [*map(FORMATS[name], value if isinstance(value, list) else [value])]
            if not all(pages):
                raise FeedskewError(f"it is not from {name}, as the first record is; remove it")
        except FeedskewError as error:
            raise FeedskewError(f"{file.name}, line {line}: {error}.") from None
        except _MISSHAPEN as error:
            fault = f"lacks {error}" if isinstance(error, KeyError) else "has an unknown shape"
            raise FeedskewError(
                f"{file.name}, line {line}: this record from {name} {fault}; remove it, or save "
                "the export again."
            ) from error
        yield line, [*filter(None, pages)]


def _values(file: TextFile) -> Iterator[tuple[int, Any]]:
    """One value a line, or indented over many lines. Only the second kind is held whole."""
    with file.open() as lines:
        line = 0
        for text in lines:
            line, start = line + 1, 0
            if text.rstrip().endswith(("{", "[")):
                text += lines.read()
            while (space := _SPACE.match(text, start)) and space.end() < len(text):
                line += text.count("\n", start, space.end())
                try:
                    value, start = _DECODER.raw_decode(text, space.end())
                except (ValueError, RecursionError):
                    raise FeedskewError(
                        f"{file.name}, line {line}: what starts here is not whole JSON; remove "
                        "it, or save the export again."
                    ) from None
                yield line, value
                line += text.count("\n", space.end(), start)
