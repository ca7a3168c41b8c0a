"""The spellings of a time. Each reader gives milliseconds, and which times name no zone."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from monitors.arrays import Bools, Ints
from monitors.ids import text_buffers
from replay.readers.cells import where
from replay.readers.database import literal, query

UNREADABLE = -1
YEAR_2200_MS = 7_258_118_400_000
DAY_AND_MONTH = r"^\s*(?P<first>\d\d?)[-/.](?P<second>\d\d?)[-/.]\d\d"

# No exponent is read: it means that a spreadsheet has rounded the time.
_UNIX = r"^(?P<whole>\d{1,19})(?:[.,](?P<fraction>\d*))?$"
# No zone is read from letters such as BST, which stand for several.
_DATE_AND_CLOCK = (
    r"^(?:[A-Z]+DAY,? |(?:MON|TUE|WED|THU|FRI|SAT|SUN),? )?(?P<date>[^:]{6,24}?)"
    r"(?:(?:T|,? +)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?"
    r"[\s\pZ]?(?P<half>[AP]M)? ?(?P<utc>Z|UTC|GMT)?"
    r"(?:(?P<sign>[+-])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)?)?$"
)
_RESPELLINGS = {
    r"^[A-Z]{3} ([A-Z]{3} \d\d) (\S+ [+-]\d{4}) (\d{4})$": r"\1 \3 \2",  # Twitter's
    r"^(\d{4})(\d\d)(\d\d)T(\d\d)(\d\d)(\d\d)": r"\1-\2-\3T\4:\5:\6",  # ISO without separators
}
_NAMED_MONTHS = ["%d %b %Y", "%b %d %Y", "%d %B %Y", "%B %d %Y"]


def integers(numbers: pa.Int64Array) -> Ints:
    return np.asarray(numbers.fill_null(UNREADABLE) if numbers.null_count else numbers)


def from_unix(numbers: Ints, thousandths: Ints | int = 0) -> Ints:
    """The size of a number tells its unit: seconds, milli-, micro- or nanoseconds."""
    if numbers.min(initial=10**11) >= 10**11 and numbers.max(initial=0) < 10**14:
        return numbers
    return np.select(
        [numbers < 0, numbers < 10**11, numbers < 10**14, numbers < 10**17],
        [UNREADABLE, numbers * 1000 + thousandths, numbers, numbers // 1000],
        numbers // 1_000_000,
    )


def from_text(
    texts: pa.StringArray, pattern: str | None, day_first: Callable[[], bool | None]
) -> tuple[Ints, Bools]:
    """`pattern` is tried first. What it does not fit may come from a table that needs none."""
    if not pattern:
        return _uniform(texts) or _any_spelling(texts, day_first)
    time_ms = _strptime(pc.utf8_trim_whitespace(texts), [pattern])
    is_local = np.full(len(texts), not any(code in pattern for code in ("%z", "%Z", "Z")))
    if (rest := (time_ms < 0) | (time_ms >= YEAR_2200_MS)).any():
        time_ms[rest], is_local[rest] = from_text(texts.filter(rest), None, lambda: None)
    return time_ms, is_local


def day_comes_first(texts: pa.StringArray) -> bool | None:
    """What the first date with a number above 12 shows, if there is one."""
    parts = pc.extract_regex(texts, DAY_AND_MONTH).drop_null()
    first, second = (_digits(parts, name) > 12 for name in ("first", "second"))
    return next((bool(first[row]) for row in np.flatnonzero(first != second)), None)


def _uniform(texts: pa.StringArray) -> tuple[Ints, Bools] | None:
    """Programs write every time alike, as whole numbers or in ISO 8601, which Arrow reads fast."""
    offsets, data = text_buffers(texts)
    widths = np.diff(offsets)
    if not len(texts) or not widths.min():
        return None
    digits_only = ((data[offsets[0] : offsets[-1]] - np.uint8(ord("0"))) < 10).all()
    for kind in [pa.int64()] if digits_only else [pa.timestamp("ns", "UTC"), pa.timestamp("ns")]:
        try:
            texts[:1].cast(kind)  # Arrow is slow to fail on a whole column
            counts = np.asarray(texts.cast(kind).view(pa.int64()))
        except pa.ArrowInvalid:
            continue
        if digits_only:
            return from_unix(counts), np.zeros(len(texts), np.bool_)
        return counts // 1_000_000, np.full(len(texts), not kind.tz)
    return None


def _any_spelling(
    texts: pa.StringArray, day_first: Callable[[], bool | None]
) -> tuple[Ints, Bools]:
    texts = pc.ascii_upper(pc.utf8_trim_whitespace(texts))
    unix = pc.extract_regex(texts, _UNIX)
    whole = pc.struct_field(unix, "whole").cast(pa.uint64()).view(pa.int64())
    time_ms = from_unix(integers(whole), _thousandths(unix)).copy()
    is_local = np.zeros(len(texts), np.bool_)
    if (dated := where(unix.is_null())).any():
        time_ms[dated], is_local[dated] = _dated(texts.filter(dated), day_first)
    return time_ms, is_local


def _dated(texts: pa.StringArray, day_first: Callable[[], bool | None]) -> tuple[Ints, Bools]:
    for spelling, respelled in _RESPELLINGS.items():
        texts = pc.replace_substring_regex(texts, spelling, respelled)
    parts = pc.extract_regex(texts, _DATE_AND_CLOCK)
    hour, minute, second = (_digits(parts, name) for name in ("hour", "minute", "second"))
    half, utc, sign = (pc.struct_field(parts, name) for name in ("half", "utc", "sign"))
    of_twelve = where(pc.not_equal(half, ""))
    is_sound = (hour <= np.where(of_twelve, 12, 23)) & (minute < 60) & (second < 60)
    hour = np.where(of_twelve, hour % 12 + 12 * where(pc.equal(half, "PM")), hour)
    offset = _digits(parts, "hours") * 60 + _digits(parts, "minutes")
    minutes = hour * 60 + minute + np.where(where(pc.equal(sign, "-")), offset, -offset)
    midnight_ms = _midnights(pc.struct_field(parts, "date"), day_first)
    time_ms = midnight_ms + minutes * 60_000 + second * 1000 + _thousandths(parts)
    is_sound &= (midnight_ms != UNREADABLE) & (offset < 24 * 60)
    is_local = where(pc.equal(utc, "")) & where(pc.equal(sign, ""))
    return np.where(is_sound, time_ms, UNREADABLE), is_local


def _midnights(dates: pa.StringArray, day_first: Callable[[], bool | None]) -> Ints:
    coded = dates.dictionary_encode(null_encoding="encode")
    spaced = pc.replace_substring_regex(coded.dictionary, r"[-/., ]+", " ")
    # A year of two digits could stand at either end.
    spaced = pc.if_else(pc.match_substring_regex(spaced, r"\d{4}"), spaced, None)
    by_day, by_month = (
        _strptime(spaced, [order, "%Y %m %d", *_NAMED_MONTHS]) for order in ("%d %m %Y", "%m %d %Y")
    )
    if (by_day != by_month).any():
        undecided = np.where(by_day == by_month, by_day, UNREADABLE)
        by_day = {True: by_day, False: by_month, None: undecided}[day_first()]
    return by_day.take(np.asarray(coded.indices))


def _strptime(texts: pa.StringArray, patterns: list[str]) -> Ints:
    """DuckDB's, whose names of months are English under any locale."""
    sql = f"SELECT epoch_ms(try_strptime(text, [{', '.join(map(literal, patterns))}])) FROM texts"
    batches = query(sql, f"times as {patterns[0]!r}", texts=pa.table({"text": texts}))
    return np.concatenate([np.empty(0, np.int64), *(integers(batch[0]) for batch in batches)])


def _digits(parts: pa.StructArray, name: str) -> Ints:
    """A part that is absent is 0."""
    padded = pc.ascii_lpad(pc.struct_field(parts, name).fill_null(""), 1, "0")
    return np.asarray(padded.cast(pa.int64()))


def _thousandths(parts: pa.StructArray) -> Ints:
    fraction = pc.utf8_slice_codeunits(pc.struct_field(parts, "fraction").fill_null(""), 0, 3)
    return np.asarray(pc.ascii_rpad(fraction, 3, "0").cast(pa.int64()))
