"""Reads a table's times, whatever their type, as milliseconds since 1970 in UTC."""

from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from monitors.arrays import Bools, Ints
from monitors.ids import run_edges
from monitors.measures import TIME
from replay.readers import cells
from replay.readers.database import literal, query
from replay.readers.reading import Reading
from replay.readers.source import Block, Source
from replay.readers.time_texts import (
    DAY_AND_MONTH,
    UNREADABLE,
    YEAR_2200_MS,
    day_comes_first,
    from_text,
    from_unix,
    integers,
)

_MS_PER_UNIT = {"s": 1000, "ms": 1, "us": 1e-3, "ns": 1e-6}
# Dates of this century written as plain numbers, by where they fall if taken for Unix times.
_MISTAKEN_MS = {
    "a spreadsheet's count of days; format that column as dates": (36_526_000, 73_051_000),
    "a date; give --time-format %Y%m%d": (2000_01_01_000, 2100_00_00_000),
    "a date; give --time-format %Y%m%d%H%M": (2000_01_01_0000, 2100_00_00_0000),
}


class Times:
    """One for each source, since the order of day and month is the whole table's."""

    def __init__(self, source: Source | None, reading: Reading) -> None:
        # Part of a stream decides nothing, or results would depend on how the stream was cut.
        self._table = source if source and source.is_whole else None
        self._reading, self._is_at_start = reading, True

    def read(self, block: Block, name: str = "time") -> pa.TimestampArray:
        """An unreadable time is `UNREADABLE`, and a problem of the block."""
        time_ms, is_local = self._counted(block, name)
        unreadable = (time_ms < 0) | (time_ms >= YEAR_2200_MS)
        if self._is_at_start and self._table and self._table.is_text and not is_local.any():
            _object_to_dates_as_numbers(block, name, time_ms)
        self._is_at_start = False
        if is_local.any() and (is_local := is_local & ~unreadable).any():
            time_ms = self._placed(time_ms, is_local)
            unreadable |= time_ms < 0
        if unreadable.any():
            self._object(block, name, unreadable)
            time_ms = np.where(unreadable, UNREADABLE, time_ms)
        return pa.array(time_ms, pa.int64()).view(TIME)

    def _counted(self, block: Block, name: str) -> tuple[Ints, Bools]:
        """The times as their own clocks show them, and which of them name no zone."""
        column = block.columns[name]
        is_coded = pa.types.is_dictionary(column.type) and column.type.value_type == pa.string()
        if is_coded and not column.null_count:
            time_ms, is_local = self._from_text(column.dictionary)
            codes = np.asarray(column.indices)
            return time_ms[codes], is_local[codes] if is_local.any() else np.zeros(len(codes), bool)
        column = cells.plain(block, name)
        if pa.types.is_date(column.type):
            column = column.cast(pa.date64(), safe=False).view(pa.timestamp("ms"))
        if pa.types.is_timestamp(column.type):
            counts, scale = integers(column.view(pa.int64())), _MS_PER_UNIT[column.type.unit]
            time_ms = (
                counts.clip(-1, YEAR_2200_MS) * scale if scale >= 1 else counts // round(1 / scale)
            )
            return time_ms, np.full(len(block), not column.type.tz)
        if pa.types.is_integer(column.type) and not self._reading.time_format:
            time_ms = from_unix(integers(column.cast(pa.int64(), safe=False)))
        elif pa.types.is_floating(column.type):
            numbers = np.nan_to_num(np.asarray(column, float), nan=UNREADABLE)
            whole, fraction = np.divmod(numbers.clip(UNREADABLE, 9e18), 1)
            time_ms = from_unix(whole.astype(np.int64), (fraction * 1000).astype(np.int64))
        else:
            return self._from_text(cells.texts(block, name))
        return time_ms, np.zeros(len(block), np.bool_)

    def _from_text(self, texts: pa.StringArray) -> tuple[Ints, Bools]:
        edges = run_edges(texts)  # the items of a page share one time
        firsts, lengths = texts.take(edges[:-1]), np.diff(edges)
        read = from_text(firsts, self._reading.time_format, lambda: self._day_comes_first)
        return read[0].repeat(lengths), read[1].repeat(lengths)

    @cached_property
    def _day_comes_first(self) -> bool | None:
        if not (table := self._table):
            return None
        blocks = table.read(table.find(["time"], [], self._reading.renames))
        verdicts = (day_comes_first(cells.texts(block, "time")) for block in blocks)
        return next((verdict for verdict in verdicts if verdict is not None), None)

    def _placed(self, time_ms: Ints, is_local: Bools) -> Ints:
        zone = self._reading.zone.key
        advice = " If they are local, give --timezone." if zone == "UTC" else ""
        self._reading.notes.add(f"Times without a zone were read as {zone}.{advice}")
        if zone == "UTC":
            return time_ms
        sql = f"SELECT epoch_ms(timezone({literal(zone)}, epoch_ms(ms))) FROM clock"
        placed = query(sql, f"times in {zone}", clock=pa.table({"ms": time_ms[is_local]}))
        time_ms = time_ms.copy()
        time_ms[is_local] = np.concatenate([integers(batch[0]) for batch in placed])
        return time_ms

    def _object(self, block: Block, name: str, unreadable: Bools) -> None:
        column = cells.plain(block, name)
        if pa.types.is_timestamp(column.type):
            shown = column.view(pa.int64())
        else:
            shown = cells.texts(block, name)
            undecided = unreadable & cells.where(pc.match_substring_regex(shown, DAY_AND_MONTH))
            if pattern := self._reading.time_format:
                message = f"the time {{}} does not fit --time-format {pattern!r}"
                block.object_to(unreadable, message, shown)
            elif undecided.any():
                block.object_to(
                    undecided,
                    "the time {} leaves the order of day and month in doubt; give --time-format, "
                    "as in '%d/%m/%Y %H:%M' or '%m/%d/%y %I:%M:%S %p'",
                    shown,
                )
        block.object_to(
            unreadable,
            "the time {} cannot be read; write it as 2024-05-01T09:05:00Z, or as Unix seconds "
            "or milliseconds" + ", or give --time-format" * bool(self._table),
            shown,
        )


def _object_to_dates_as_numbers(block: Block, name: str, time_ms: Ints) -> None:
    for what, (low_ms, high_ms) in _MISTAKEN_MS.items():
        if (is_within := (low_ms <= time_ms) & (time_ms < high_ms)).all():
            shown = cells.texts(block, name)
            is_number = cells.where(pc.match_substring_regex(shown, "^[0-9.,]+$"))
            block.object_to(is_within & is_number, f"the time {{}} looks like {what}", shown)
