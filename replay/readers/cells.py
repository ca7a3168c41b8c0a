"""Reads a column as ids, times, flags or plain text, and notes the cells that cannot be read."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from monitors.arrays import Bools, Ints
from monitors.ids import text_buffers
from monitors.measures import TIME
from monitors.traits import FLAG_SPELLINGS, NUMBER, folded_cells
from replay.readers.database import query
from replay.readers.source import Block

MAX_ID_BYTES = 1024
MAX_FEED_BYTES = 256
OVER_LIMIT = "over the limit: "

UNREADABLE = -1
_YEAR_2200_MS = 7_258_118_400_000
_MS_PER_UNIT = {"s": 1000, "ms": 1, "us": 1e-3, "ns": 1e-6}


def where(test: pa.BooleanArray) -> Bools:
    return np.asarray(test.fill_null(False))


def may_hold(texts: pa.StringArray, characters: bytes) -> bool:
    """Whether one of the characters is anywhere in a column: most need no test of each cell."""
    if texts.null_count == len(texts):
        return False
    offsets, data = text_buffers(texts)
    held = data[offsets[0] : offsets[-1]].tobytes()
    return any(character in held for character in characters)


def texts(block: Block, name: str) -> pa.StringArray:
    column = _plain(block, name)
    if pa.types.is_floating(column.type):
        # Data frames hold whole numbers as floats as soon as one is missing.
        numbers = np.asarray(column.cast(pa.float64()))
        whole = _is_exact_integer(column)
        integers = pa.array(np.where(whole, numbers, 0).astype(np.int64)).cast(pa.string())
        others = pa.array(numbers, mask=np.isnan(numbers)).cast(pa.string())
        return pc.if_else(whole, integers, others)
    if pa.types.is_nested(column.type):
        return pa.array([None if cell is None else str(cell) for cell in column.to_pylist()], "str")
    try:
        return column.cast(pa.string())
    except pa.ArrowException:
        raw = column.cast(pa.large_binary()).to_pylist()
        decoded = [cell and cell.decode(errors="replace") for cell in raw]
        broken = [
            bool(cell) and cell != text.encode() for cell, text in zip(raw, decoded, strict=True)
        ]
        block.object_to(np.array(broken), f"the {name} is not text in UTF-8")
        return pa.array(decoded, pa.string())


def ids(block: Block, name: str, required: bool = False) -> pa.StringArray:
    column, values = _plain(block, name), texts(block, name)
    if pa.types.is_floating(column.type):
        block.object_to(
            where(values.is_valid()) & ~_is_exact_integer(column),
            f"the {name} {{}} is a float, which cannot hold an id; load that column as text",
            values,
        )
    elif pa.types.is_nested(column.type):
        block.object_to(where(values.is_valid()), f"the {name} {{}} is not one value", values)
    if required or values.null_count < len(values):
        lengths = np.diff(text_buffers(values)[0])
        limit = MAX_FEED_BYTES if name == "feed" else MAX_ID_BYTES
        block.object_to(lengths > limit, f"{OVER_LIMIT}the {name} is longer than {limit} bytes")
        if required:
            block.object_to(lengths == 0, f"the {name} is missing; fill it in or remove the row")
    return values


def numbers(block: Block, name: str) -> pa.DoubleArray:
    column = _plain(block, name)
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
        values = np.asarray(column.cast(pa.float64(), safe=False))
        return pa.array(values, mask=np.isnan(values))
    cells = texts(block, name)
    words, codes = folded_cells(cells)
    values = pc.if_else(pc.match_substring_regex(words, NUMBER), words, None).cast(pa.float64())
    unreadable = pc.and_(values.is_null(), pc.not_equal(words, ""))
    block.object_to(where(unreadable.take(codes)), f"{name} is {{}}; write a number", cells)
    return values.take(codes)


def flags(block: Block, name: str) -> pa.BooleanArray:
    column = _plain(block, name)
    if pa.types.is_boolean(column.type) or column.null_count == len(column):
        return column if pa.types.is_boolean(column.type) else pa.nulls(len(block), pa.bool_())
    cells = texts(block, name)
    words, codes = folded_cells(cells)
    true, false = (pc.is_in(words, pa.array(spellings)) for spellings in FLAG_SPELLINGS.values())
    meanings = pc.if_else(pc.or_(true, false), true, None)
    unreadable = pc.and_(meanings.is_null(), pc.not_equal(words, ""))
    if unreadable.true_count:
        block.object_to(
            where(unreadable.take(codes)), f"{name} is {{}}; write true or false", cells
        )
    return meanings.take(codes)


def times(block: Block, name: str) -> pa.TimestampArray:
    """An unreadable time is `UNREADABLE`. One without a zone is in UTC."""
    column = block.columns[name]
    is_coded_text = pa.types.is_dictionary(column.type) and column.type.value_type == pa.string()
    column = column if is_coded_text and not column.null_count else _plain(block, name)
    if pa.types.is_date(column.type):
        column = column.cast(pa.date64(), safe=False).view(TIME)
    if pa.types.is_dictionary(column.type):
        time_ms = _from_text(column.dictionary)[np.asarray(column.indices)]
    elif pa.types.is_timestamp(column.type):
        counts, scale = _numbers(column.view(pa.int64())), _MS_PER_UNIT[column.type.unit]
        time_ms = (
            counts.clip(-1, _YEAR_2200_MS) * scale if scale >= 1 else counts // round(1 / scale)
        )
    elif pa.types.is_integer(column.type):
        time_ms = _from_unix(_numbers(column.cast(pa.int64(), safe=False)))
    elif pa.types.is_floating(column.type):
        numbers = np.nan_to_num(np.asarray(column, float), nan=UNREADABLE).clip(UNREADABLE, 9e18)
        whole, fraction = np.divmod(numbers, 1)
        time_ms = _from_unix(whole.astype(np.int64), (fraction * 1000).astype(np.int64))
    else:
        time_ms = _from_text(texts(block, name))
    unreadable = (time_ms < 0) | (time_ms >= _YEAR_2200_MS)
    if unreadable.any():
        shown = (
            column.view(pa.int64()) if pa.types.is_timestamp(column.type) else texts(block, name)
        )
        block.object_to(
            unreadable,
            "the time {} cannot be read; write it as 2024-05-01T09:05:00Z, or as Unix seconds "
            "or milliseconds",
            shown,
        )
        time_ms = np.where(unreadable, UNREADABLE, time_ms)
    return pa.array(time_ms, pa.int64()).view(TIME)


def _plain(block: Block, name: str) -> pa.Array:
    if name not in block.columns:
        return pa.nulls(len(block), pa.string())
    column = block.columns[name]
    if pa.types.is_dictionary(column.type):
        values = column.dictionary
        # Arrow cannot yet look up string views, which Polars sends.
        values = values.cast(pa.large_string()) if pa.types.is_string_view(values.type) else values
        block.columns[name] = column = values.take(column.indices)
    return column


def _is_exact_integer(floats: pa.Array) -> Bools:
    numbers = np.asarray(floats)
    limit = 2.0 ** (np.finfo(numbers.dtype).nmant + 1)
    exact: Bools = (np.abs(numbers) < limit) & (numbers == np.floor(numbers))
    return exact


def _numbers(integers: pa.Int64Array) -> Ints:
    return np.asarray(integers.fill_null(UNREADABLE) if integers.null_count else integers)


def _from_unix(numbers: Ints, thousandths: Ints | int = 0) -> Ints:
    """The size of a number tells its unit: seconds, milli-, micro- or nanoseconds."""
    if numbers.min(initial=10**11) >= 10**11 and numbers.max(initial=0) < 10**14:
        return numbers
    return np.select(
        [numbers < 0, numbers < 10**11, numbers < 10**14, numbers < 10**17],
        [UNREADABLE, numbers * 1000 + thousandths, numbers, numbers // 1000],
        numbers // 1_000_000,
    )


def _from_text(cells: pa.StringArray) -> Ints:
    runs = pc.run_end_encode(cells)  # the items of a page share one time
    lengths = np.diff(runs.run_ends, prepend=0)
    values = runs.values
    offsets, data = text_buffers(values)
    digits_only = ((data[offsets[0] : offsets[-1]] - np.uint8(ord("0"))) < 10).all()
    widths = np.diff(offsets)
    if digits_only and widths.min(initial=1) > 0 and widths.max(initial=0) < 19:
        return _from_unix(_numbers(values.cast(pa.int64()))).repeat(lengths)
    # No exponent is read: it means that a spreadsheet has rounded the time.
    parsed = pa.concat_batches(
        query(
            """SELECT
                CASE WHEN dated THEN epoch_ms(try_cast(upper(cell) AS TIMESTAMPTZ)) END,
                CASE WHEN NOT dated AND regexp_full_match(cell, ' *[0-9]+([.][0-9]*)? *')
                    THEN try_cast(split_part(cell, '.', 1) AS BIGINT) END,
                CASE WHEN NOT dated
                    THEN try_cast(rpad(trim(split_part(cell, '.', 2)), 3, '0') AS BIGINT) END
            FROM (SELECT cell, contains(cell, '-') OR contains(cell, '/') AS dated FROM cells)""",
            "times",
            cells=pa.table({"cell": values}),
        )
    )
    dates, whole, thousandths = map(_numbers, parsed.columns)
    return np.maximum(dates, _from_unix(whole, thousandths)).repeat(lengths)
