"""Whatever way the example is saved, it gives the same windows; or the message says why not."""

import csv
import gzip
import json
import random
from datetime import datetime, timedelta, timezone

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import zstandard

import feedskew
from replay.readers import history, source, survey
from tests.support.paths import EXAMPLE
from tests.support.rows import assert_same_rows, read_csv

TEXT = (EXAMPLE / "impressions.csv").read_text()
ROWS = [*csv.DictReader(TEXT.splitlines())]
LINES = "".join(json.dumps({k: v for k, v in row.items() if v}) + "\n" for row in ROWS)
UNIX_SECONDS = pd.Series(datetime.fromisoformat(row["time"]).timestamp() for row in ROWS)
TABLES = {name: EXAMPLE / f"{name}.csv" for name in ("accounts", "follows")}


def measure(impressions, **options):
    return feedskew.measure(impressions, trait="party=R", window="2h", **TABLES | options)


def assert_is_the_example(impressions, **options):
    expected = read_csv(EXAMPLE / "expected-windows.csv")
    assert_same_rows(measure(impressions, **options).windows, expected, ["trait"])


def saved(folder, content, name="impressions.csv"):
    (folder / name).parent.mkdir(exist_ok=True)
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / name


def with_times(spell):
    rows = [row | {"time": spell(datetime.fromisoformat(row["time"]))} for row in ROWS]
    return "\n".join(",".join(map(str, cells)) for cells in [ROWS[0], *(r.values() for r in rows)])


SPELLINGS = {
    "semicolons.csv": TEXT.replace(",", ";"),
    "tabs.tsv": TEXT.replace(",", "\t"),
    "windows.csv": "\ufeff" + TEXT.replace("\n", "\r\n"),
    "title.csv": "Feed log, May\n\n" + TEXT,
    "header.csv": TEXT.replace("time,viewer", " Time ,VIEWER"),
    "padded.csv": TEXT.replace(",", ", "),
    "blanks.csv": TEXT.replace("\n", "\n\n,,,,,\n"),
    "flags.csv": TEXT.replace("true", "YES").replace(",\n", ",0\n"),
    "reversed.csv": "\n".join(TEXT.splitlines()[:1] + TEXT.splitlines()[:0:-1]),
    "it's [odd].csv": TEXT,
    "seconds.csv": with_times(lambda time: int(time.timestamp())),
    "fraction.csv": with_times(lambda time: time.timestamp() + 0.9999),
    "nanoseconds.csv": with_times(lambda time: int(time.timestamp()) * 10**9),
    "no zone.csv": with_times(lambda time: time.strftime("%Y-%m-%d %H:%M")),
    "offset.csv": with_times(lambda time: time.astimezone(timezone(timedelta(hours=5.5)))),
    "packed.csv.gz": gzip.compress(TEXT.encode()),
    "lines.jsonl": LINES,
    "lines.jsonl.zst": zstandard.compress(LINES.encode()),
    "array.json": json.dumps(ROWS, indent=1),
    "pages.ndjson": "\n".join(
        json.dumps({"time": r["time"], "viewer": r["viewer"], "feed": r["feed"], "items": [r]})
        for r in ROWS
    ),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_files_as_people_save_them(tmp_path, name):
    assert_is_the_example(saved(tmp_path, SPELLINGS[name], name))


@pytest.mark.parametrize(
    "load",
    [
        pd.read_csv,
        lambda path: pd.read_csv(path, parse_dates=["time"], dtype={"viewer": "category"}),
        lambda path: pd.read_csv(path).sample(frac=1, random_state=0),
        lambda path: pd.read_csv(path).assign(time=UNIX_SECONDS + 0.5),
        lambda path: pd.read_csv(path).assign(time=UNIX_SECONDS * 1000 + 0.5),
        pl.read_csv,
        lambda path: pl.read_csv(path, try_parse_dates=True).cast({"feed": pl.Categorical}),
    ],
)
def test_data_frames(load):
    tables = {name: pd.read_csv(path) for name, path in TABLES.items()}
    assert_is_the_example(load(EXAMPLE / "impressions.csv"), **tables)


def test_globs_and_folders_of_mixed_formats_read_each_file_once(tmp_path):
    pq.write_table(pa.Table.from_pylist(ROWS[8:]), tmp_path / "a.parquet")
    saved(tmp_path, "\n".join(TEXT.splitlines()[:5]), "b.csv")
    saved(tmp_path, "\n".join(LINES.splitlines()[4:8]), "deeper/c.jsonl")
    assert_is_the_example([f"{tmp_path}/**/*.*", tmp_path / "b.csv"])
    saved(tmp_path, TEXT, "_temporary/copy.csv")
    assert_is_the_example(tmp_path)


def test_partitioned_parquet_takes_columns_from_its_folders(tmp_path):
    pq.write_to_dataset(pa.Table.from_pylist(ROWS), tmp_path, partition_cols=["feed"])
    assert_is_the_example(tmp_path)


@pytest.mark.parametrize("early_rows", [0, 10**6])
def test_disorder_across_batches_is_sorted_or_waited_out(monkeypatch, early_rows):
    monkeypatch.setattr(survey, "MAX_EARLY_ROWS", early_rows)
    monkeypatch.setattr(history, "MIN_BATCH_ROWS", 1)
    monkeypatch.setattr(source.MemorySource.__init__, "__defaults__", (2,))
    for seed in range(10):
        assert_is_the_example(pa.Table.from_pylist(random.Random(seed).sample(ROWS, len(ROWS))))


@pytest.mark.parametrize("early_rows", [0, 10**6])
def test_disorder_across_text_files_is_sorted_or_waited_out(tmp_path, monkeypatch, early_rows):
    monkeypatch.setattr(survey, "MAX_EARLY_ROWS", early_rows)
    monkeypatch.setattr(history, "MIN_BATCH_ROWS", 1)
    header, *lines = TEXT.splitlines()
    for seed in range(5):
        random.Random(seed).shuffle(lines)
        for part in range(4):
            saved(tmp_path, "\n".join([header, *lines[part::4]]), f"{part}.csv")
        assert_is_the_example(tmp_path)


def test_columns_under_other_names(tmp_path):
    path = saved(tmp_path, TEXT.replace("viewer", "user id").replace("via", "reposter"))
    assert_is_the_example(path, columns={"viewer": "User ID", "via": "reposter"})
    with pytest.raises(feedskew.FeedskewError, match="no column 'typo'"):
        measure(path, columns={"viewer": "User ID", "via": "typo"})


def test_the_feed_can_be_built_from_impressions_and_viewers():
    arms = {"viewer": ["ann", "bob"], "arm": ["a/b", "test"]}
    windows = measure(EXAMPLE / "impressions.csv", feed="arm,feed", viewer_table=arms).windows
    feeds = {"a\\/b/ranked", "test/ranked", "test/latest", "unknown/ranked"}
    assert {*windows["feed"].to_pylist()} == feeds


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "time,viewer,author\n0,v,007\n0,v,7\n0,v,{0}\n0,v,{1}"),
        (
            "a.jsonl",
            '{{"time": 0, "viewer": "v", "items": [{{"author": "007"}}, {{"author": 7}}, '
            '{{"author": "7"}}, {{"author": {0}}}, {{"author": {1}}}]}}',
        ),
    ],
)
def test_ids_are_text(tmp_path, name, content):
    path = saved(tmp_path, content.format(7 * 10**18 + 1, 7 * 10**18 + 2), name)
    assert feedskew.measure(path).viewers["authors"].to_pylist() == [4]


def test_ids_in_a_float_column_are_read_only_if_exact():
    seen = pd.DataFrame({"time": [0, 0], "viewer": [1, 1], "author": [2, 3], "via": [None, 2]})
    assert feedskew.measure(seen).viewers["authors"].to_pylist() == [1]
    with pytest.raises(feedskew.FeedskewError, match=r"row 2: the via .* is a float"):
        feedskew.measure(seen.assign(via=[None, 7e18]))


BAD_FILES = {
    "no column 'viewer'.*--column viewer=": TEXT.replace("viewer", "user"),
    "line 11: the time 'noon' cannot be read": TEXT.replace("2024-05-01T10:00:00Z", "noon"),
    "line 2: the time '01/05/24'": TEXT.replace("2024-05-01T09:05:00Z", "01/05/24"),
    "line 2: the time '1.71455E.12'": TEXT.replace("2024-05-01T09:05:00Z", "1.71455E+12"),
    "line 12: the viewer is missing": TEXT.replace("cat", ""),
    "line 6: promoted is 'maybe'": TEXT.replace("true", "maybe"),
    "line 6: the id '1.23457E.18' was rounded": TEXT.replace("shop", "1.23457E+18"),
    "longer than 1024 bytes": TEXT.replace("shop", "s" * 1025),
    "line 12: the header has 6 cells, but this row has 9": TEXT.replace("cat,x", "cat,x,y,z,w"),
    "has no impressions": TEXT.splitlines()[0],
    "is empty": "",
    "UTF-8": TEXT.encode("utf-16-le"),
    "line 4: it is not one JSON object": LINES.replace('"c"', "oops", 1),
    "line 5: author is neither": LINES.replace('"shop"', "1.5"),
    "Cannot read": b"PAR1 and nothing else",
}


@pytest.mark.parametrize("message", BAD_FILES)
def test_a_bad_file_is_named_with_the_cause(tmp_path, message):
    with pytest.raises(feedskew.FeedskewError, match=message) as refusal:
        measure(saved(tmp_path, BAD_FILES[message], "log.txt"))
    assert "log.txt" in str(refusal.value)


def test_a_bad_row_met_while_sorting_keeps_its_message(monkeypatch):
    monkeypatch.setattr(survey, "MAX_EARLY_ROWS", 0)
    monkeypatch.setattr(history, "MIN_BATCH_ROWS", 1)
    monkeypatch.setattr(source.MemorySource.__init__, "__defaults__", (2,))
    with pytest.raises(feedskew.FeedskewError, match=r"^the impressions table, row 13: the viewer"):
        measure(pa.Table.from_pylist([*ROWS[::-1], ROWS[0] | {"viewer": None}]))
