"""Accounts, follows, posts and viewers as people save them, read to the exact cells."""

import csv
import io
import json
import sys
from datetime import datetime
from pathlib import Path

import openpyxl
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

import feedskew
from feedskew import FeedskewError
from feedskew.plan import Plan
from replay.readers import database, spool
from replay.readers.history import History
from replay.readers.json_records import JsonRecords
from tests.replay.test_readers import ROWS, TABLES, TEXT, assert_is_the_example, saved
from tests.support.processes import run


def workbook(path, **sheets):
    book = openpyxl.Workbook(write_only=True)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def rows_of(batches):
    return [tuple(row.values()) for batch in batches for row in batch.to_pylist()]


def impressions(table, column, **options):
    history = History(table, Plan(**options).layout(), others=[column])
    return [cell for part in history.in_order() for cell in part.batch[column].to_pylist()]


def scores(path):
    return [row[-1] for row in rows_of(Plan(posts=path).post_batches(["score"]))]


FORMS = {
    "unicode text": ("\ufeff" + TEXT.replace(",", "\t").replace("\n", "\r\n")).encode("utf-16-le"),
    "big end first": ("\ufeff" + TEXT).encode("utf-16-be"),
    "lines of spaces": TEXT.replace("\n", "\n   \n"),
    "mixed line ends": TEXT.replace("\n", "\r\n", 3),
    "old Mac": TEXT.replace("\n", "\r"),
    "comments": "# made in May\n" + TEXT.replace("\n", "\n# a remark\n", 4),
    "title of two lines": '"Feed log,\nMay",,\n\n' + TEXT,
    "title in brackets": "[Export]\n" + TEXT,
    "separator hint": "sep=;\n" + TEXT.replace(",", ";"),
    "joined end to end": TEXT.replace("2024-05-01T10:00", TEXT.split()[0] + "\n2024-05-01T10:00"),
    "from R": TEXT.replace(",,\n", ",NA,NA\n"),
    "JSON with a mark": "\ufeff" + "\r\n".join(map(json.dumps, ROWS)),
    "JSON from PowerShell": "\r\n".join(map(json.dumps, ROWS)).encode("utf-16"),
}


@pytest.mark.parametrize("form", FORMS)
def test_forms_of_the_example(tmp_path, form):
    assert_is_the_example(saved(tmp_path, FORMS[form]))


def test_an_uneven_line_far_down_neither_repeats_nor_skips_a_row(tmp_path):
    rows = [f"{number},{number + 1}\n" for number in range(1_000_000)]
    rows.insert(999_000, "  \n")
    path = saved(tmp_path, "follower,followed\n" + "".join(rows))
    followers = pa.Table.from_batches(Plan(follows=path).follow_batches())["follower"]
    assert followers.cast(pa.int64()).to_pylist() == [*range(1_000_000)]


def test_one_workbook_holds_every_table(tmp_path):
    cells = [
        [datetime.fromisoformat(row["time"][:-1]), *[*row.values()][1:-1], bool(row["promoted"])]
        for row in ROWS
    ]
    tables = {name: [*csv.reader(path.read_text().splitlines())] for name, path in TABLES.items()}
    path = workbook(tmp_path / "study.xlsx", log=[["May"], [], [*ROWS[0]], [], *cells], **tables)
    assert_is_the_example(path, accounts=path, follows=path)


def test_a_merged_cell_holds_for_each_of_its_rows(tmp_path):
    book = openpyxl.Workbook()
    for row in [["arm", "viewer"], ["control", "ann"], [None, "bob"], [None, "cat"]]:
        book.active.append(row)
    book.active.merge_cells("A2:A3")
    book.save(tmp_path / "arms.xlsx")
    arms = Plan(viewer_table=tmp_path / "arms.xlsx").viewer_columns(["arm"])["arm"]
    assert arms.to_pylist() == ["control", "control", None]


def test_numbers_in_a_workbook_are_ids_only_while_exact(tmp_path):
    rows = [["follower", "followed"], [7, "007"], [123456789012345, "1491533414192885766"]]
    path = workbook(tmp_path / "a.xlsx", edges=rows)
    assert rows_of(Plan(follows=path).follow_batches()) == [tuple(map(str, r)) for r in rows[1:]]
    workbook(path, edges=[*rows, [], [7, 1491533414192885766]])
    with pytest.raises(FeedskewError, match=r"sheet 'edges', row 5: the id '1.49153E\+18' was"):
        Plan(follows=path).study()
    with pytest.raises(FeedskewError, match="sheets 'old' and 'new' both"):
        Plan(follows=workbook(path, old=rows, new=rows)).study()
    with pytest.raises(FeedskewError, match=r"Cannot read .*a\.xlsx"):
        Plan(follows=saved(tmp_path, path.read_bytes()[:200], "a.xlsx")).study()


@pytest.mark.parametrize(
    "text",
    [
        "# Directed graph\n# FromNodeId\tToNodeId\nann\ta#1\nbob\tb\n",
        "ann   a#1  # the first\n\n# more, below\r\n bob b",
        "\ufeffann,a#1\nbob,b\n",
        '"ann";"a#1"\n"bob";"b"\n',
    ],
)
def test_edge_lists(tmp_path, text):
    plan = Plan(follows=saved(tmp_path, text, "edges.txt"))
    assert rows_of(plan.follow_batches()) == [("ann", "a#1"), ("bob", "b")]
    assert "first id was read as the follower" in plan.notes()[0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("source,target\nann,a\n", "no column 'follower'.*--column follower="),
        ("who,whom\n1,2\n", "no column 'follower'"),
        ("# edges\n1 2\n\n1 2 3\n", "line 4: '1 2 3' is not two ids"),
        ('follower,followed\n\n"a\nb",c\n \n\nd,1E+18\n', r"line 7: the id '1E\+18' was rounded"),
        ("follower;followed\na;1\xa0491\xa0534", "line 2: the id .* was formatted as a number"),
        ("follower,followed\n\na,12.0\n", "line 3: the id '12.0' was saved as a float"),
        (
            "follower,followed\n" + "".join(f"a,14915334141928{n}0000\n" for n in (1, 2, 3)),
            "line 2: the id '1491533414192810000' was rounded",
        ),
        ("follower,followed\n\na,b\nc\n", "line 4: the header has 2 cells, but this row has 1"),
        ('follower,followed\na,b\nc,"d\ne,f\n', "line 3: .* quotes do not pair"),
        ("follower,followed\na,b\nc,José\n".encode("cp1252"), "line 3: it is not UTF-8"),
        ("follower,followed,followed\na,b,c\n", "two columns 'followed'"),
    ],
)
def test_a_fault_is_named_with_its_line(tmp_path, text, message):
    with pytest.raises(FeedskewError, match=f"edges.csv.*{message}"):
        Plan(follows=saved(tmp_path, text, "edges.csv")).study()


def test_conflicts_name_both_rows(tmp_path):
    first = saved(tmp_path, "Coded in May\naccount,party\n\na,R\nb,D\nb,I\n", "1.csv")
    second = saved(
        tmp_path, '{"account": "c", "party": "D"}\n\n{"account": "a", "party": "D"}', "2"
    )
    with pytest.raises(FeedskewError, match=r"2, line 3: the account 'a' .*1\.csv, line 4\. Keep"):
        Plan(accounts=[first, second], trait="party=R").study()
    with pytest.raises(FeedskewError, match=r"1\.csv, line 4: the trait party>0 compares numbers"):
        Plan(accounts=first, trait="party>0").study()
    arms = saved(tmp_path, "viewer,arm\nann,a\nann,a\nbob,a\nann,b\n")
    with pytest.raises(FeedskewError, match=r"line 5: the viewer 'ann' .* arm; .*line 2"):
        Plan(viewer_table=arms).viewer_columns(["arm"])


def test_a_word_among_the_impressions_numbers_is_named_with_its_line(tmp_path):
    path = saved(tmp_path, "time,viewer,author,score\n0,v,a,1\n\n0,v,b,high\n")
    with pytest.raises(FeedskewError, match=r"line 4: .* score holds 'high'"):
        feedskew.measure(path, trait="score>0")


def test_viewer_columns():
    plan = Plan(viewer_table={"viewer": ["b", "a", "b"], "Arm": [1, 2, 1], "age": [3, 4, 5]})
    plan.layout(by=["arm"])
    assert plan.viewer_columns(["arm", "x"]).to_pydict() == {"viewer": [*"ba"], "arm": [*"12"]}
    with pytest.raises(FeedskewError, match="--feed names none"):
        plan.layout()


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["0,5", "-1,234", "7"], [0.5, -1.234, 7]),
        (["1.234,5", "1.234", ""], [1234.5, 1234, None]),
        (["0.5", "1.234", "NA"], [0.5, 1.234, None]),
        (["1,234,567", "1,234", "1e3"], [1234567, 1234, 1000]),
    ],
)
def test_decimal_marks(tmp_path, cells, numbers):
    text = "time;author;score\n" + "".join(f"0;a;{cell}\n" for cell in cells)
    assert scores(saved(tmp_path, text)) == numbers


def test_a_mark_that_may_be_for_thousands_is_not_guessed(tmp_path):
    with pytest.raises(FeedskewError, match=r"line 3: score is '1\.234', which may"):
        scores(saved(tmp_path, "time;author;score\n0;a;12\n0;a;1.234\n"))


def test_only_compared_columns_lose_their_commas(tmp_path):
    path = saved(tmp_path, "account;score;code\na;0,7;1,2\nb;0,2;3,4\nc;0,6;3,4\nd;0,1;3,4")
    assert Plan(accounts=path, trait=["score>0.5", "code=1,2"]).study().prevalence == [0.5, 0.25]


def test_na_is_missing_unless_it_is_one_code_among_others(tmp_path):
    path = saved(tmp_path, "account,party,region\na,R,EU\nb,D,NA\nc,NA,NA\nd,NA,NA\n")
    plan = Plan(accounts=path, trait=["party=R", "region=EU"])
    assert plan.study().prevalence == [0.5, 0.25]
    assert plan.notes() == ["In the column 'party', NA was read as an empty cell."]


def test_posts_and_follower_counts(tmp_path):
    text = "Time,author,post,reposts,repost_of\n1,a,007,3,\n2,b,008,,a\n"
    plan = Plan(posts=saved(tmp_path, text), accounts={"account": [1, 2], "followers": [5, None]})
    assert [row[1:] for row in rows_of(plan.post_batches())] == [
        ("a", "007", None, 3),
        ("b", "008", "a", None),
    ]
    assert rows_of(plan.follower_count_batches()) == [("1", 5), ("2", None)]
    with pytest.raises(FeedskewError, match="line 2: reposts is 'many'"):
        [*Plan(posts=saved(tmp_path, text.replace("3", "many"))).post_batches()]


ODD_TEXT = st.text("\"',;\t\n\r<>=#\\é中😀ab ", min_size=1, max_size=8).map("={}.".format)


@given(st.lists(ODD_TEXT, min_size=1, max_size=5), st.sampled_from(",;\t"), st.booleans())
def test_any_text_comes_through_a_csv_file(tmp_path, texts, separator, is_uneven):
    written = io.StringIO()
    writer = csv.writer(written, delimiter=separator)
    writer.writerows([["follower", "followed"], *zip(texts, texts, strict=True)])
    path = saved(tmp_path, written.getvalue() + " \r\n" * is_uneven)
    assert rows_of(Plan(follows=path).follow_batches()) == [(text, text) for text in texts]


def test_odd_feeds_traits_and_columns_stay_text(tmp_path):
    odd, written = "=\"it's\",\n<script>中'); --", io.StringIO()
    column = 'o\'dd "中"'
    rows = [[0, odd, odd + "1", odd, odd], [0, odd, "b", odd, "other"]]
    csv.writer(written).writerows([["time", "viewer", "author", "feed", column], *rows])
    (row,) = feedskew.measure(
        saved(tmp_path, written.getvalue()), trait=f"{column}= {odd}"
    ).viewers.to_pylist()
    assert (row["viewer"], row["feed"], row["author_share"]) == (odd, odd, 0.5)


URI = "at://did:plc:{}/app.bsky.feed.post/1".format
SEEN = [
    {"time": 1, "viewer": "v", "author": "named", "post": URI("other")},
    {"time": 2, "viewer": "v", "author": "named", "post": None},
    {"time": 3, "viewer": "v", "author": None, "post": URI("a")},
    {"time": 4, "viewer": "v", "author": "", "post": URI("b")},
    {"time": 5, "viewer": "v", "author": None, "post": "https://example.org/1"},
]


@pytest.mark.parametrize("form", ["csv", "jsonl", "parquet", "table", "polars"])
def test_a_missing_author_is_taken_from_the_posts_uri(tmp_path, monkeypatch, form):
    monkeypatch.setattr(database, "BATCH_ROWS", 2)

    def authors(rows):
        table = pa.Table.from_pylist(rows)
        pq.write_table(table, tmp_path / "parquet")
        table.to_pandas().to_csv(tmp_path / "csv", index=False)
        saved(tmp_path, "\n".join(map(json.dumps, rows)), "jsonl")
        in_memory = {"table": table, "polars": pl.from_arrow(table)}
        return impressions(in_memory.get(form, tmp_path / form), "author")

    assert authors(SEEN) == ["named", "named", "did:plc:a", "did:plc:b", None]
    assert authors(SEEN[3:4]) == ["did:plc:b"]
    assert authors([{"time": 1, "viewer": "v", "post": URI("a")}]) == ["did:plc:a"]
    with pytest.raises(FeedskewError, match="no column 'author'"):
        authors([{"time": 1, "viewer": "v", "user": "a", "post": "1"}])


@pytest.mark.parametrize("others", [[], ["post"]])
def test_on_the_wire_too(others):
    items = [{"post": URI("c")}, {"author": "d"}, {}]
    records = [*SEEN, {"time": 6, "viewer": "v", "post": URI("page"), "items": items}]
    layout = Plan().layout()
    sent = JsonRecords("", [json.dumps(r).encode() for r in records], layout.wire_fields(others))
    ((batch, block),) = layout.read(sent, others)
    assert not block.problems
    assert batch["author"].to_pylist() == [
        *("named", "named", "did:plc:a", "did:plc:b", None),
        *("did:plc:c", "d", "did:plc:page"),
    ]


def test_a_field_that_first_comes_on_the_last_line_is_read(tmp_path):
    record = {"time": 0, "viewer": "v", "author": "a"}
    lines = [record] * 5000 + [record | {"time": 1, "via": "b", "Party": "R"}]
    path = saved(tmp_path, "\n".join(map(json.dumps, lines)))
    assert impressions(path, "via")[-1] == "b"
    assert impressions(path, "party")[-1] == "R"


@pytest.mark.parametrize("free_bytes", [0, 10**9])
def test_parsed_rows_are_kept_on_disk_or_else_parsed_again(tmp_path, monkeypatch, free_bytes):
    monkeypatch.setattr(spool, "_BYTES_IN_MEMORY", 1)
    monkeypatch.setattr(spool, "_free_bytes", lambda: free_bytes)
    monkeypatch.setattr("replay.readers.history.MIN_BATCH_ROWS", 1)
    monkeypatch.setattr(database, "BATCH_ROWS", 4)
    assert_is_the_example(saved(tmp_path, TEXT))


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_a_full_disk_only_makes_it_parse_again(tmp_path, monkeypatch):
    monkeypatch.setattr(spool, "_BYTES_IN_MEMORY", 1)
    full = Path("/dev/full").open("w+b")  # noqa: SIM115
    monkeypatch.setattr("tempfile.TemporaryFile", lambda **_: full)
    assert_is_the_example(saved(tmp_path, TEXT))
    assert full.closed


@pytest.mark.parametrize("other", ["PRÉFÉRÉ", "préféré.", "pre\u0301féré", "\uff50référé"])
def test_a_feed_that_is_spelled_in_two_ways_is_pointed_out(other):
    seen = {"time": [0] * 3, "viewer": [*"vvv"], "author": [*"abc"]}
    (note,) = feedskew.measure(seen | {"feed": ["préféré", other, "prefere"]}).notes
    assert repr(other) in note
    assert "'préféré'" in note
    assert "prefere" not in note


def test_the_summary_and_the_report_point_out_such_a_feed_too(tmp_path):
    log = saved(tmp_path, TEXT.replace("ranked", "RANKED", 1))
    told = "differ only in case"
    assert told in run("monitor", log, "--out", tmp_path).stdout
    feedskew.audit(log, out=tmp_path)
    assert told in (tmp_path / "report.html").read_text()
