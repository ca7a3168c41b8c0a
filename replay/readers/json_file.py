"""A file in the wire format: JSON Lines, or one array of records."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from itertools import islice
from typing import Any

from replay.readers.database import path_literal, query
from replay.readers.json_records import one_case, rows_of, shape
from replay.readers.source import ARCHIVE_COLUMNS, Block, Source, folded, spelled
from replay.readers.text_file import TextFile

_MAY_COME_LATE = ("feed", "via", "promoted", "post", "reposts", "repost_of")
_BETWEEN_RECORDS = re.compile(r"[\s,\[\]]*")


def first_records(text: str, most: int = 50) -> list[Any]:
    """Those that are whole in the beginning of a file, whether in arrays or on lines."""
    decoder, end, records = json.JSONDecoder(strict=False), 0, list[Any]()
    with suppress(ValueError, RecursionError):
        while len(records) < most and (gap := _BETWEEN_RECORDS.match(text, end)):
            record, end = decoder.raw_decode(text, gap.end())
            records.append(record)
    return records


class JsonFile(Source):
    is_whole = is_text = True

    def __init__(self, file: TextFile, records: list[Any]) -> None:
        """`records` are its first ones."""
        self.name, self._file = file.name, file
        self._is_array = file.beginning.lstrip().startswith("[")
        pages = [record for record in records if isinstance(record, dict)]
        lists = [page["items"] for page in pages if isinstance(page.get("items"), list)]
        parts = pages + [item for items in lists for item in items if isinstance(item, dict)]
        self.first_fields = sorted({field for part in parts for field in part} - {"items"})

    @cached_property
    def column_names(self) -> list[str]:  # type: ignore[override]
        """From every record, which takes a pass over the file."""
        sql = f"""SELECT unnest(keys || flatten(item_keys)) FROM (
            SELECT DISTINCT json_keys(json) AS keys, CASE WHEN contains(json, '[')
                THEN list_distinct(json_keys(json, '$.items[*]')) ELSE [] END AS item_keys
            FROM {self._relation})"""
        fields = {field for batch in query(sql, self.name) for field in batch[0].to_pylist()}
        return sorted(field for field in fields if folded(field) not in ("", "items"))

    def spelling(self, name: str) -> str | None:
        """A rare field such as `via` may first appear on the last line.

        Where the first records spell every field in lower case, that one will be so too.
        """
        if (own := spelled(name, self.first_fields)) or name in ARCHIVE_COLUMNS:
            return own
        is_lower_case = all(field == folded(field) for field in self.first_fields)
        if self.first_fields and is_lower_case and name in _MAY_COME_LATE:
            return name
        return super().spelling(name)

    def read(self, spellings: Mapping[str, str], post: str | None = None) -> Iterator[Block]:
        spellings, done = one_case(spellings), 0
        sql = f"SELECT from_json(json, {shape(spellings)}), json FROM {self._relation}"
        for batch in query(sql, self.name):
            yield rows_of(batch[0], batch[1], spellings, done + 1, post)
            done += len(batch)

    read_with_posts = read

    def place(self, number: int) -> str:
        if self._is_array:
            return f"record {number}"
        with self._file.open() as text:
            filled = (line for line, content in enumerate(text, 1) if content.strip())
            return f"line {next(islice(filled, number - 1, None), number)}"

    @property
    def _relation(self) -> str:
        # A broken line then reads as null, which `rows_of` reports with its number.
        form = "'array'" if self._is_array else "'newline_delimited', ignore_errors = true"
        file = f"{path_literal(self._file.path)}, hive_partitioning = false"
        return f"read_json_objects({file}, format = {form})"
