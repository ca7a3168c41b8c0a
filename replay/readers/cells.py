"""Reads a column as ids, numbers, flags or plain text, and notes the cells that cannot be read."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from monitors.arrays import Bools
from monitors.ids import text_buffers
from monitors.traits import FLAG_SPELLINGS, NUMBER, folded_cells
from replay.readers.source import Block

MAX_ID_BYTES = 1024
MAX_FEED_BYTES = 256
OVER_LIMIT = "over the limit: "


def where(test: pa.BooleanArray) -> Bools:
    return np.asarray(test.fill_null(False))


def may_hold(texts: pa.StringArray, characters: bytes) -> bool:
    """Whether one of the characters is anywhere in a column: most need no test of each cell."""
    if texts.null_count == len(texts):
        return False
    offsets, data = text_buffers(texts)
    held = data[offsets[0] : offsets[-1]]
    in_range = {*characters} & {*range(held.min(initial=255), int(held.max(initial=0)) + 1)}
    return bool(in_range) and any(map(held.tobytes().__contains__, in_range))


def texts(block: Block, name: str) -> pa.StringArray:
    column = plain(block, name)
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
    column, values = plain(block, name), texts(block, name)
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


def coded_ids(block: Block, name: str, required: bool = False) -> pa.Array:
    """As `ids`, but a column that comes as a dictionary stays one if nothing is wrong with it."""
    column = block.columns.get(name)
    is_coded = isinstance(column, pa.DictionaryArray) and len(column.dictionary) <= len(column)
    if column and is_coded and not column.null_count:
        values = Block({name: column.dictionary}, block.places[: len(column.dictionary)])
        dictionary = ids(values, name, required)
        if not values.problems:
            return pa.DictionaryArray.from_arrays(column.indices, dictionary, safe=False)
    return ids(block, name, required)


def numbers(block: Block, name: str) -> pa.DoubleArray:
    column = plain(block, name)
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
    column = plain(block, name)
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


def plain(block: Block, name: str) -> pa.Array:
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
