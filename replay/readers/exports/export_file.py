"""An export as a table, of impressions or of posts."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from monitors.arrays import Ints
from monitors.hashtable import Numbering
from monitors.ids import id_keys
from replay.readers.exports.formats import pages_by_line
from replay.readers.exports.item import Item, Json, Page, Repost
from replay.readers.reading import Reading
from replay.readers.source import Block, Renames, Source
from replay.readers.text_file import TextFile
from replay.readers.times import Times

_BLOCK_ROWS = 1 << 15
_CONTROL = "Export lines that hold no post, such as deletions and errors, were left out: {n}."
_NO_FEED = "Export rows from no feed, such as profiles and searches, were left out: {n}."
_REPEATS = "Export rows that repeat others were left out: {n}."
_INCOMPLETE = "Posts for which the export gives no time or no author were left out: {n}."
_UNDATED = "Saved pages do not say when they were fetched, so each is dated by its newest entry."


class ExportFile(Source):
    is_whole = is_text = True

    def __init__(self, file: TextFile, kind: str, met: Numbering, reading: Reading) -> None:
        """`met` holds the rows that the exports of one table have given so far."""
        self.name, self._file, self.kind = file.name, file, kind
        self._met, self._reading = met, reading
        self._left_out = Counter[str]()

    def renames(self, given: Renames) -> Renames:
        return {}

    def place(self, number: int) -> str:
        return f"line {number}"

    def read(self, spellings: Mapping[str, str], post: str | None = None) -> Iterator[Block]:
        for block in self._blocks():
            columns = {name: block.columns[own] for name, own in spellings.items()}
            yield Block(columns, block.places)
        for sentence, count in self._left_out.items():
            self._reading.notes.add(sentence, (type(self), self.name), count)

    read_with_posts = read

    @abstractmethod
    def _blocks(self) -> Iterator[Block]: ...

    def _pages(self) -> Iterator[tuple[int, list[Page]]]:
        for line, pages in pages_by_line(self._file, self.kind):
            self._left_out[_CONTROL] += sum(page.is_control for page in pages)
            yield line, pages

    def _block(self, rows: Sequence[Json], names: Sequence[str]) -> tuple[Block, Ints]:
        """The rows as text, and their times."""
        columns = {name: pa.array([_text(row.get(name)) for row in rows], "str") for name in names}
        block = Block(columns, np.array([row["line"] for row in rows], np.int64))
        block.object_to(
            np.array([not row["time"] for row in rows], np.bool_),
            "it has no time; export it again with a newer tool, or with created_at",
        )
        block.columns["time"] = Times(None, Reading()).read(block)
        self.check(block)
        return block, np.asarray(block.columns["time"].view(pa.int64()))

    def _without_repeats(self, block: Block, parts: Sequence[pa.Array | str]) -> Block:
        names = pc.binary_join_element_wise(*parts, "\0", null_handling="replace")
        is_new = self._met.add(id_keys(names))
        self._left_out[_REPEATS] += int((~is_new).sum())
        return block.filter(is_new)


class ImpressionsExport(ExportFile):
    column_names = [  # noqa: RUF012
        *("time", "feed", "post", "author", "via", "promoted", "position"),
        *("author_handle", "via_handle", "followers", "bot", "verified", "labels"),
    ]

    def _blocks(self) -> Iterator[Block]:
        if len(self._impressions):
            yield self._impressions

    @cached_property
    def _impressions(self) -> Block:
        """Kept, for they are a hundredth of the file, and are read more than once."""
        rows = [*self._rows()]
        block, time_ms = self._block(rows, self.column_names)
        parts = [self.viewer or "", block.columns["post"], block.columns["via"]]
        # An undated entry is known by its own time, so that overlapping pages count it once.
        parts.append(pa.array(time_ms).cast(pa.string()))
        if undated := [index for index, row in enumerate(rows) if row["is_undated"]]:
            self._reading.notes.add(_UNDATED)
            pages = np.unique(block.places[undated], return_inverse=True)[1]
            newest_ms, time_ms = np.zeros(len(undated), np.int64), time_ms.copy()
            np.maximum.at(newest_ms, pages, time_ms[undated])
            time_ms[undated] = newest_ms[pages]
            block.columns["time"] = pa.array(time_ms, block.columns["time"].type)
        return self._without_repeats(block, parts)

    def _rows(self) -> Iterator[Json]:
        positions = Counter[tuple[str | int, str]]()
        for line, pages in self._pages():
            for page in pages:
                if not page.feed:
                    self._left_out[_NO_FEED] += len(page.items)
                    continue
                for item in page.items:
                    positions[visit := (page.visit or line, page.feed)] += 1
                    is_undated = page.collected is None
                    yield item.impression(self._reading.credit) | {
                        "time": (item.repost or item).time if is_undated else page.collected,
                        "is_undated": is_undated,
                        "feed": page.feed,
                        "position": positions[visit],
                        "line": line,
                    }


class PostsExport(ExportFile):
    """Read once, as a stream, for an archive can be larger than memory."""

    column_names = [  # noqa: RUF012
        *("time", "author", "post", "reposts", "repost_of"),
        *("author_handle", "repost_of_handle"),
    ]

    def _blocks(self) -> Iterator[Block]:
        rows = self._rows()
        while some := [*islice(rows, _BLOCK_ROWS)]:
            block, _ = self._block(some, self.column_names)
            if len(block := self._without_repeats(block, [block.columns["post"]])):
                yield block

    def _rows(self) -> Iterator[Json]:
        for line, pages in self._pages():
            for item in (item for page in pages for item in page.items):
                row = _as_repost(item, item.repost) if item.repost else _as_post(item)
                if row["time"] and row["author"]:
                    yield row | {"reposts": item.reposts, "line": line}
                else:
                    self._left_out[_INCOMPLETE] += 1


def _as_post(item: Item) -> Json:
    author = item.author
    return {
        "time": item.time,
        "post": item.post,
        "author": author.id,
        "author_handle": author.handle,
    }


def _as_repost(item: Item, repost: Repost) -> Json:
    own = Item(repost.id or f"{item.post} by {repost.by.id}", repost.by, repost.time)
    return _as_post(own) | {"repost_of": item.author.id, "repost_of_handle": item.author.handle}


def _text(value: object) -> bytes | None:
    if isinstance(value, bool):
        return b"true" if value else b"false"
    return None if value is None else str(value).encode(errors="replace")
