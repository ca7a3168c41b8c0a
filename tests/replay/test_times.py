"""Times in every spelling, against Python's own calendar."""

from datetime import UTC, date, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from feedskew import FeedskewError
from feedskew.plan import Plan
from replay.readers import database
from replay.readers.json_records import JsonRecords
from tests.replay.test_readers import saved

MOMENT = datetime(2024, 5, 13, 21, 5, tzinfo=UTC)


def read(cells, **options):
    plan = Plan(posts={"time": cells, "author": ["a"] * len(cells)}, **options)
    return [time for batch in plan.post_batches() for time in batch["time"].to_pylist()]


SPELLINGS = [
    "2024-05-13T21:05:00Z",
    "2024-05-13t21:05z",
    "2024-05-13 21:05:00 UTC",
    "2024-05-14 02:35:00 +0530",
    "2024-05-13T16:05:00.000000-05:00",
    "2024-05-13 23:05:00,0+02",
    "20240513T210500Z",
    "2024/5/13 9:05 PM",
    "Mon May 13 21:05:00 +0000 2024",
    "Mon, 13 May 2024 21:05:00 GMT",
    "May 13, 2024, 9:05\u202fpm",
    "13.05.2024 21:05",
    "1715634300",
    " 1715634300,0 ",
    "1715634300000000000",
]


def test_spellings_alone_and_mixed():
    assert [read([cell]) for cell in SPELLINGS] == [[MOMENT]] * len(SPELLINGS)
    assert read(SPELLINGS) == [MOMENT] * len(SPELLINGS)


@pytest.mark.parametrize(
    "cell",
    [
        *("2024-05-13 21:05 BST", "2024-02-30", "2024-05-13 25:00", "2024-05-13 13:00 PM"),
        *("1.71563E+12", "1969-12-31", "9" * 19, "9" * 30, "21:05", "", "2024-05", "13/05/24"),
    ],
)
def test_what_is_no_time_is_not_guessed(cell):
    with pytest.raises(FeedskewError, match="row 2: the time"):
        read(["2024-05-13", cell])


@settings(max_examples=40)
@given(
    st.datetimes(datetime(1971, 1, 1), datetime(2199, 1, 1)),
    st.integers(-12 * 60, 14 * 60),
    st.sampled_from(["minutes", "seconds", "milliseconds", "microseconds"]),
)
def test_iso_reads_alike_whatever_its_neighbours(clock, offset, precision):
    text = clock.replace(tzinfo=timezone(timedelta(minutes=offset))).isoformat("T", precision)
    moment = datetime.fromisoformat(text)
    moment -= timedelta(microseconds=moment.microsecond % 1000)
    assert read([text])[0] == read([text, "0"])[0] == moment


@pytest.mark.parametrize(
    "cells",
    [
        ["2024-01-15 12:00", "2024-07-15 00:00"],
        ["15/01/2024 12:00", "2024-07-14T22:00:00Z"],
        [datetime(2024, 1, 15, 12), datetime(2024, 7, 15)],
    ],
)
def test_times_without_a_zone_are_in_the_given_one(cells):
    paris = ZoneInfo("Europe/Paris")
    expected = [datetime(2024, 1, 15, 12, tzinfo=paris), datetime(2024, 7, 15, tzinfo=paris)]
    assert read(cells, timezone="Europe/Paris") == expected


def test_a_date_is_its_midnight_and_a_unix_time_has_no_zone():
    assert read([date(2024, 1, 2)], timezone="Asia/Tokyo") == [datetime(2024, 1, 1, 15, tzinfo=UTC)]
    assert read([1715634300], timezone="Asia/Tokyo") == [MOMENT]


@pytest.mark.parametrize(("cell", "notes"), [("2024-05-13 21:05", 1), ("2024-05-13 21:05Z", 0)])
def test_a_note_says_when_a_zone_was_assumed(cell, notes):
    plan = Plan(posts={"time": [cell], "author": ["a"]})
    [*plan.post_batches()]
    assert ["without a zone were read as UTC" in note for note in plan.notes()] == [True] * notes


@pytest.mark.parametrize(("last", "month"), [("13/05/2024", 2), ("05/13/2024", 1)])
def test_any_row_of_a_file_can_tell_day_from_month(tmp_path, monkeypatch, last, month):
    monkeypatch.setattr(database, "BATCH_ROWS", 2)
    path = saved(tmp_path, "time,author\n" + "01/02/2024,a\n" * 5 + f"{last},a")
    times = pa.Table.from_batches(Plan(posts=path).post_batches())["time"].to_pylist()
    assert [time.month for time in times] == [month] * 5 + [5]


def test_else_a_format_is_asked_for():
    with pytest.raises(FeedskewError, match=r"row 1: the time '01/02/2024' .* --time-format"):
        read(["01/02/2024", "03/02/2024"])
    with pytest.raises(FeedskewError, match="row 2: the time '05/13/2024'"):
        read(["13/05/2024", "05/13/2024"])
    cells = ["5/13/24 9:05 PM", "2024-05-13T21:05:00Z", "1715634300000"]
    assert read(cells, time_format="%m/%d/%y %I:%M %p") == [MOMENT] * 3
    assert read([202405132105], time_format="%Y%m%d%H%M") == [MOMENT]
    zoned = {"time_format": "%d/%m/%Y %H:%M %z", "timezone": "Asia/Tokyo"}
    assert read(["13/05/2024 22:05 +0100"], **zoned) == [MOMENT]
    with pytest.raises(FeedskewError, match="does not fit --time-format"):
        read(["05/13/2024"], time_format="%d/%m/%Y")
    with pytest.raises(FeedskewError, match="%Y %Q"):
        read(["05/13/2024"], time_format="%Y %Q")


@pytest.mark.parametrize("cell", ["45425.878", "20240513", "202405132105"])
def test_a_date_written_as_a_number_is_not_put_in_the_seventies(tmp_path, cell):
    with pytest.raises(FeedskewError, match=f"line 2: the time '{cell}' looks like"):
        [*Plan(posts=saved(tmp_path, f"time,author\n{cell},a")).post_batches()]


def test_a_record_in_a_stream_is_read_without_regard_to_the_others():
    layout = Plan().layout()
    sent = [b'{"time": "%s/02/2024", "viewer": "v", "author": "a"}' % day for day in (b"01", b"13")]
    for records in (sent, sent[:1], sent[1:]):
        ((_, block),) = layout.read(JsonRecords("", records, layout.wire_fields([])), [])
        assert len(block.problems) == len(records)
