"""Parquet. Folders named `column=value` give columns too."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from replay.readers.database import identifier, path_literal, query
from replay.readers.source import Block, Source


class ParquetFile(Source):
    is_whole = True

    def __init__(self, path: Path) -> None:
        self.name = str(path)
        self._relation = f"read_parquet({path_literal(path)}, hive_types_autocast = false)"
        description = query(f"DESCRIBE FROM {self._relation}", self.name)
        self.column_names = [name for batch in description for name in batch[0].to_pylist()]

    def read(self, spellings: Mapping[str, str]) -> Iterator[Block]:
        row = 1
        chosen = ", ".join(map(identifier, spellings.values()))
        for batch in query(f"SELECT {chosen} FROM {self._relation}", self.name):
            yield Block.of([*spellings], batch, row)
            row += len(batch)
