"""JSON records in the wire format, one impression or one page each, as rows."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import reduce
from itertools import repeat
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from monitors.arrays import Bools
from monitors.errors import FeedskewError
from monitors.ids import text_buffers
from replay.readers.cells import MAX_ID_BYTES, OVER_LIMIT, may_hold, where
from replay.readers.database import literal, query
from replay.readers.source import ID_COLUMNS, Block, Source, folded, is_blank
from replay.readers.views import views_of

MAX_PAGE_ITEMS = 10_000
MAX_RECORD_BYTES = 8 << 20
TOO_LARGE = f"{OVER_LIMIT}the record is larger than {MAX_RECORD_BYTES >> 20} MiB"

_PAGE_TOO_LARGE = (
    f"{OVER_LIMIT}a page has at most {MAX_PAGE_ITEMS} items, and fields of {MAX_ID_BYTES} bytes"
)
# DuckDB goes over what it is given several times, a sixth faster if that stays in the cache.
_CACHED_BYTES = 1 << 17
_OF_THE_PAGE = ("time", "viewer")
_SHARED = (*_OF_THE_PAGE, "feed")
_LOOKS_LIKE_JSON = r"^([\[{]|true$|false$|-?[0-9]+(\.[0-9]|e[+]))"


class JsonRecords(Source):
    """Records in memory. Each is parsed by itself, so a broken one cannot spoil a neighbour."""

    def __init__(self, name: str, values: Any, fields: Sequence[str]) -> None:
        """`values` is a list of bytes, or Arrow's binary views."""
        self.name, self.column_names = name, list(fields)
        self._records = pa.chunked_array(
            [values] if isinstance(values, list) else values, pa.binary_view()
        )
        lengths = np.concatenate([views_of(chunk)["length"] for chunk in self._records.chunks])
        self._too_large = lengths > MAX_RECORD_BYTES
        if self._too_large.any():
            self._records = pc.if_else(self._too_large, None, self._records.cast(pa.large_binary()))
        self._records_in_cache = _CACHED_BYTES * len(lengths) // (int(lengths.sum()) + 1) + 1

    def read(self, spellings: Mapping[str, str], post: str | None = None) -> Iterator[Block]:
        spellings, done = one_case(spellings), 0
        for batch in self._parsed(f"from_json(decode(value), {shape(spellings)})"):
            block = rows_of(batch[0], self._records[done:], spellings, done + 1, post)
            if self._too_large.any():
                too_large = np.flatnonzero(self._too_large[block.places - 1]).tolist()
                block.problems |= dict.fromkeys(too_large, TOO_LARGE)
            done += len(batch)
            yield block

    read_with_posts = read

    def _parsed(self, parse: str) -> list[pa.RecordBatch]:
        """`try` copies every value, so it waits until a record is broken."""
        sent = pa.Table.from_batches(
            pa.table({"value": self._records}).to_batches(self._records_in_cache)
        )
        with suppress(FeedskewError):
            return [*query(f"SELECT {parse} FROM sent", self.name, sent=sent)]
        return [*query(f"SELECT try({parse}) FROM sent", self.name, sent=sent)]


def one_case(spellings: Mapping[str, str]) -> dict[str, str]:
    """DuckDB cannot hold two fields whose names differ only in case."""
    fields = {folded(own): own for own in reversed([*spellings.values()])}
    return {name: fields[folded(own)] for name, own in spellings.items()}


def shape(spellings: Mapping[str, str]) -> str:
    of_items = [own for name, own in spellings.items() if name not in _OF_THE_PAGE]
    item = dict.fromkeys(of_items or ["author"], "VARCHAR")
    return literal(json.dumps({**dict.fromkeys(spellings.values(), "VARCHAR"), "items": [item]}))


def rows_of(
    pages: pa.StructArray,
    texts: pa.Array,
    spellings: Mapping[str, str],
    first_place: int,
    post: str | None,
) -> Block:
    """One row for each item, which inherits from its page each field that it lacks.

    The field `post` is read only from the records in which an author is missing.
    """
    too_large = _too_large(pages, spellings)
    if too_large.any():  # before anything is copied for each item
        pages = pages.take(pa.array(np.arange(len(pages)), mask=too_large))
    lists = pc.struct_field(pages, "items")
    is_page = where(lists.is_valid())
    # A record that is no page is one row.
    lengths = np.asarray(pc.list_value_length(lists).fill_null(1))
    record = np.repeat(np.arange(len(pages)), lengths)
    starts = np.cumsum(lengths) - lengths
    block = Block({}, record + first_place)
    items = lists.flatten()
    if 0 < len(items) < len(block):
        in_page = is_page[record]
        items = items.take(pa.array(np.cumsum(in_page) - 1, mask=~in_page))
    for name, field in spellings.items():
        of_page = pc.struct_field(pages, [field])
        layers = (
            [pc.struct_field(items, [field])] if len(items) and name not in _OF_THE_PAGE else []
        )
        layers = [layer for layer in layers if layer.null_count < len(layer)]
        if name in _SHARED and len(items) and not layers:  # to be read once for each page
            block.columns[name] = pa.DictionaryArray.from_arrays(record, of_page, safe=False)
            continue
        if of_page.null_count < len(pages):
            layers.append(of_page.take(record) if is_page.any() else of_page)
        if name == "position" and len(items):
            position = np.arange(len(block)) - starts[record] + 1
            layers.append(pa.array(position, mask=~is_page[record]).cast(pa.string()))
        block.columns[name] = reduce(pc.coalesce, layers or [pa.nulls(len(block), pa.string())])

    if too_large.any():
        block.object_to(too_large[record], _PAGE_TOO_LARGE)
    id_fields = {name: own for name, own in spellings.items() if name in ID_COLUMNS}
    suspects = _suspects(block, id_fields)
    if pages.null_count:
        suspects |= where(pages.is_null())[record]
    posts = {}
    for suspect in np.unique(record[suspects]).tolist():
        looks = _second_look(texts[suspect].as_py(), [*id_fields.values()], post)
        rows = range(starts[suspect], starts[suspect] + lengths[suspect])
        for row, (fault, uri) in zip(rows, looks, strict=False):
            if fault:
                block.problems.setdefault(row, fault)
            elif isinstance(uri, str):
                posts[row] = uri[: 2 * MAX_ID_BYTES]  # a page's is copied for each item
    if posts:
        block.columns["post"] = pa.array([*map(posts.get, range(len(block)))], pa.string())
    return block


def _too_large(pages: pa.StructArray, spellings: Mapping[str, str]) -> Bools:
    items = np.asarray(pc.list_value_length(pc.struct_field(pages, "items")).fill_null(0))
    too_large: Bools = items > MAX_PAGE_ITEMS
    for field in spellings.values() if items.any() else ():
        if (cells := pages.field(field)).null_count < len(cells):
            too_large |= (np.diff(text_buffers(cells)[0]) > MAX_ID_BYTES) & (items > 0)
    return too_large


def _suspects(block: Block, id_fields: Mapping[str, str]) -> Bools:
    """DuckDB reads a value of the wrong type as text or as null, so such rows get a second look."""
    suspects = np.zeros(len(block), np.bool_)
    for name in id_fields:
        ids = block.columns[name]
        if name == "author":
            suspects |= is_blank(ids)
        is_coded = pa.types.is_dictionary(ids.type)
        if may_hold(texts := ids.dictionary if is_coded else ids, b"[{.+tf"):
            found = pc.match_substring_regex(texts, _LOOKS_LIKE_JSON)
            suspects |= where(found.take(ids.indices) if is_coded else found)
    return suspects


def _second_look(
    text: str | bytes | None, id_fields: Sequence[str], post: str | None
) -> Iterable[tuple[str | None, Any]]:
    """For each row of a record, what has the wrong type in it, and its field `post`."""

    def fault(part: Any) -> str | None:
        if not isinstance(part, dict):
            return "it is not a JSON object"
        if not isinstance(part.get("items"), list | None):
            return "items is not a list"
        wrong = (own for own in id_fields if isinstance(part.get(own), bool | float | list | dict))
        return next((f"{own} is neither text nor a whole number" for own in wrong), None)

    try:
        page = msgspec.json.decode(text or "")
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return repeat(("it is not one JSON object in UTF-8", None))
    if problem := fault(page):
        return repeat((problem, None))
    return [
        (problem, None) if (problem := fault(item)) else (None, item.get(post) or page.get(post))
        for item in page.get("items") or [{}]
    ]
