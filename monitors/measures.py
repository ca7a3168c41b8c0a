"""From sums over viewers to the published columns of a window."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from monitors import sums as field
from monitors.arrays import Floats, Ints
from monitors.sums import FIELDS, LIMB_BITS, ONE, Sums, scatter

TIME = pa.timestamp("ms", "UTC")

# Sums are good to 2e-15; rounding keeps that noise out of sight, so that 0.1 reads 0.1.
_DECIMALS = 12


def window_table(
    windows: Sequence[tuple[int, Sums]],
    traits: Sequence[str | None],
    prevalence: Sequence[float | None],
) -> pa.Table:
    """One row for each window, feed and trait, from each window's end and sums."""
    parts = [sums.values.reshape(-1, FIELDS) for _, sums in windows]
    values = np.concatenate([np.empty((0, FIELDS), np.int64), *parts]).T
    feeds = [feed for _, sums in windows for feed in sums.feeds]
    ends = np.array([end_ms for end_ms, _ in windows], np.int64)
    trait = pa.array([*traits] * len(feeds), pa.string())
    p = np.tile(np.array(prevalence, float), len(feeds))
    viewers, labelled = values[field.VIEWERS], values[field.LABELLED_VIEWERS]
    both = values[field.BOTH_SHARES_VIEWERS]

    def mean(first_limb: int, count: Ints) -> Floats:
        total = values[first_limb] + values[first_limb + 1] * float(1 << LIMB_BITS)
        return ratio(total / ONE, count)

    def given(known: Any, column: Floats) -> Floats:
        return np.where(known, column, np.nan)

    author_share = mean(field.AUTHOR_SHARE, labelled)
    coverage = ratio(values[field.LABELLED_IMPRESSIONS], values[field.IMPRESSIONS])
    error = _standard_error(values, field.AUTHOR_SHARE, field.AUTHOR_SHARE_SQUARED, labelled)
    return result_table(
        window_end=pa.array(np.repeat(ends, [len(part) for part in parts]), TIME),
        feed=pa.array([feed for feed in feeds for _ in traits], pa.string()),
        trait=trait,
        viewers=viewers,
        labelled_viewers=labelled,
        impressions=values[field.IMPRESSIONS],
        coverage=given(trait.is_valid(), coverage),
        prevalence=p,
        author_share=author_share,
        impression_share=mean(field.IMPRESSION_SHARE, labelled),
        blocal=author_share - p,
        blocal_se=given(~np.isnan(p), error),
        abs_blocal=given(~np.isnan(p), mean(field.ABS_BLOCAL, labelled)),
        illusion_viewers=values[field.ILLUSION_VIEWERS],
        illusion_share=ratio(values[field.ILLUSION_VIEWERS], labelled),
        gini=mean(field.GINI, viewers),
        gini_follows=mean(field.GINI_FOLLOWS, values[field.FOLLOWING_VIEWERS]),
        network_blocal=mean(field.FOLLOW_SHARE, both) - p,
        feed_effect=mean(field.FEED_EFFECT, both),
    )


def plain_columns(table: pa.Table) -> dict[str, list[Any]]:
    """A result as lists, for CSV and JSON: times and dates become ISO 8601 text."""
    return {
        name: np.datetime_as_string(np.asarray(column), "s", "UTC").tolist()
        if column.type == TIME
        else (column.cast(pa.string()) if column.type == pa.date32() else column).to_pylist()
        for name, column in zip(table.column_names, table.columns, strict=True)
    }


def plain_rows(table: pa.Table) -> list[dict[str, Any]]:
    columns = plain_columns(table)
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def ratio(part: Any, whole: Any) -> Floats:
    """`part / whole`, and NaN where there is nothing to divide by."""
    quotient: Floats = np.divide(part, whole, out=np.full(len(whole), np.nan), where=whole > 0)
    return quotient


def result_table(**columns: Any) -> pa.Table:
    """A table as users get it: shares rounded, and null in place of NaN."""
    for name, column in columns.items():
        if isinstance(column, np.ndarray) and column.dtype.kind == "f":
            # Adding zero turns -0.0 into 0.0.
            columns[name] = pa.array(column.round(_DECIMALS) + 0.0, mask=np.isnan(column))
    return pa.table(columns)


def _standard_error(values: Ints, total: int, squares: int, count: Ints) -> Floats:
    spread = scatter(values[: squares + 4].astype(object), total, squares, count.astype(object))
    return np.sqrt(ratio(spread.astype(float), count * (count - 1.0) * count)) / ONE
