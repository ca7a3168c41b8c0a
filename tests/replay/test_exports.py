"""Exports in each platform's own shape, made up here or, where they are at hand, real."""

import gzip
import json
from collections import Counter

import pytest
from rich.console import Console

import feedskew
from feedskew import FeedskewError
from feedskew.history_run import HistoryRun
from feedskew.plan import Plan
from feedskew.summary import Summary
from replay.readers.history import History
from tests.replay.test_readers import saved

NOW_MS = 1_769_182_968_000
CREATED = "Tue Mar 03 14:05:09 +0000 2020"
X_REQUEST = "https://x.com/i/api/graphql/abc/{}?variables=HomeTimeline".format


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def seen(path, *columns, **options):
    plan = Plan(**options)
    parts = History(path, plan.layout(), others=columns).as_stored()
    return [tuple(row[c] for c in columns) for part in parts for row in part.batch.to_pylist()]


def posts(path, **options):
    plan = Plan(posts=path, **options)
    rows = [row for batch in plan.post_batches() for row in batch.to_pylist()]
    return [(row["post"], row["author"], row["repost_of"]) for row in rows], plan.notes()


def tweet(post, author, original=None, **fields):
    legacy = {"user_id_str": author, "created_at": CREATED, "full_text": "cut in half \ud83d"}
    if original:
        legacy["retweeted_status_result"] = {"result": original}
    user = {"core": {"screen_name": f"Name{author}"}, "legacy": {"followers_count": int(author)}}
    core = {"user_results": {"result": user}}
    return {"id": 1.5e18, "rest_id": post, "legacy": legacy, "core": core} | fields


def met(data, request=None, platform="twitter.com", page="https://x.com/home", ms=0):
    return {
        "source_platform": platform,
        "source_platform_url": page,
        "source_url": request or X_REQUEST("HomeTimeline"),
        "timestamp_collected": NOW_MS + ms,
        "nav_index": "1:2:NaN",
        "data": data,
    }


def inside_out(record):
    return record["data"] | {"__import_meta": {k: v for k, v in record.items() if k != "data"}}


@pytest.mark.parametrize("layout", [dict, inside_out])
def test_zeeschuimer_for_x(tmp_path, layout):
    old = {"type": "adaptive", "legacy": {"id_str": "15"}, "user": {"id_str": "6"}}
    records = [
        met(tweet("10", "1", promoted=True)),
        met(tweet("11", "2", {"tweet": tweet("9", "3")}, promoted=False)),
        met(tweet("12", "4", core={"user_results": {}}), X_REQUEST("HomeLatestTimeline")),
        met(tweet("13", "5"), X_REQUEST("UserTweets")),
        met(tweet("14", "5"), X_REQUEST("SearchTimeline")),
        met(old),
    ]
    path = saved(tmp_path, lines(*map(layout, records)), "ann.ndjson")
    assert seen(path, "viewer", "feed", "position", "post", "author", "via", "promoted") == [
        ("ann", "x-for-you", "1", "10", "1", None, True),
        ("ann", "x-for-you", "2", "9", "3", "2", False),
        ("ann", "x-following", "1", "12", "4", None, None),
        ("ann", "x-for-you", "3", "15", "6", None, None),
    ]
    assert seen(path, "followers")[1] == ("2",)
    assert seen(path, "followers", credit="author")[1] == ("3",)
    assert seen(path, "author", "via", ids="handle")[1:3] == [("name3", "name2"), ("4", None)]


def test_zeeschuimer_for_tiktok_and_instagram(tmp_path):
    def video(path, **fields):
        return met({"id": path} | fields, f"https://www.tiktok.com{path}", "tiktok.com")

    def photo(path, **fields):
        return met({"code": path} | fields, None, "instagram.com", f"https://instagram.com{path}")

    records = [
        video("/api/recommend/item_list/?count=9", author={"id": "1"}, isAd=True),
        video("/api/following/item_list/", author="name", authorId="2"),
        video("/en/"),
        video("/@name", author={"id": "3"}),
        video("/api/search/item/full/", author={"id": "3"}),
        photo("/", user={"pk": 4}),
        photo("/?variant=following", owner={"id": "5"}, product_type="ad"),
        photo("/p/1/", user={"pk": 6}, _zs_instagram_view="frontpage"),
        photo("/name/", user={"pk": 7}),
        photo("/explore/tags/cats/", user={"pk": 7}),
    ]
    assert seen(saved(tmp_path, lines(*records)), "feed", "author", "promoted") == [
        ("tiktok-for-you", "1", True),
        ("tiktok-following", "2", None),
        ("tiktok-for-you", None, None),
        ("instagram-home", "4", False),
        ("instagram-following", "5", True),
        ("instagram-home", "6", False),
    ]


def skeet(key, minute, **fields):
    author = {"did": f"did:plc:{key}", "handle": f"{key}.example"}
    time = f"2024-05-01T09:{minute}:00Z"
    return {"post": {"uri": f"at://{key}", "author": author, "indexedAt": time}} | fields


def test_saved_bluesky_pages_that_overlap(tmp_path):
    labels = [{"src": "s", "val": "bot"}, {"src": "s", "val": "spam", "neg": True}]
    repost = {
        "$type": "app.bsky.feed.defs#reasonRepost",
        "by": {"did": "did:plc:r", "handle": "r.example", "labels": labels},
        "indexedAt": "2024-05-01T09:30:00Z",
    }
    pin = {"$type": "app.bsky.feed.defs#reasonPin"}
    first = [skeet("a", 10, reason=repost), skeet("b", 20, reason=pin)]
    pages = [{"feed": first}, {"feed": [], "cursor": "c"}, {"feed": [skeet("c", 40), *first]}]
    path = saved(tmp_path, "\n".join(json.dumps(page, indent=1) for page in pages))
    rows = seen(path, "time", "author", "via", "bot", "labels")
    assert [(time.minute, *rest) for time, *rest in rows] == [
        (30, "did:plc:a", "did:plc:r", "true", "bot"),
        (30, "did:plc:b", None, "false", "none"),
        (40, "did:plc:c", None, "false", "none"),
    ]


def test_saved_mastodon_pages(tmp_path):
    def status(uri, acct, reblog=None):
        account = {"acct": acct, "url": "https://here.example/@x", "bot": bool(reblog)}
        return {"uri": uri, "created_at": "2024-05-01T09:00Z", "account": account, "reblog": reblog}

    saved(tmp_path, json.dumps([status("u1", "Ann", status("u0", "bob@far.example"))]), "1.json")
    saved(tmp_path, "[]", "2.json")
    assert seen(tmp_path, "viewer", "post", "author", "via", "bot", viewer="me") == [
        ("me", "u0", "bob@far.example", "ann@here.example", "true")
    ]


def v2(post, author, retweeted=None, word="tweets"):
    fields = {"id": post, "text": "", "author_id": author, "created_at": "2024-05-01T09:00:00Z"}
    kind = "retweeted" if retweeted else "quoted"
    return fields | {f"referenced_{word}": [{"type": kind} | (retweeted or {"id": "0"})]}


@pytest.mark.parametrize("word", ["tweets", "posts"])
def test_x_api_v2(tmp_path, word):
    page = {
        "data": [v2("1", "a"), v2("2", "b", {"id": "8"}, word), v2("3", "b", {"id": "9"}, word)],
        "includes": {word: [v2("8", "c")], "users": [{"id": "c", "username": "Cat"}]},
    }
    path = saved(tmp_path, lines({"errors": [{}]}, page, {"meta": {"result_count": 0}}))
    expected = [("1", "a", None), ("8", "cat", "b"), ("9", None, "b")]
    assert seen(path, "post", "author", "via", ids="handle") == expected
    assert posts(path)[0] == [("1", "a", None), ("2", "b", "c"), ("3", "b", None)]


def test_twarc2_is_a_feed_only_if_it_read_the_home_timeline(tmp_path):
    def flattened(url):
        note = {"url": f"https://api.x.com/2/{url}", "retrieved_at": "2024-06-01T00:00:00+00:00"}
        return lines(v2("2", "b", v2("8", "c") | {"author": {}}) | {"__twarc": note})

    path = saved(tmp_path, flattened("users/1/timelines/reverse_chronological?max_results=5"))
    assert [(time.month, via) for time, via in seen(path, "time", "via")] == [(6, "b")]
    path = saved(tmp_path, flattened("tweets/search/all"))
    assert posts(path)[0] == [("2", "b", "c")]
    with pytest.raises(FeedskewError, match=r"no impressions\. Export rows from no feed.*: 1"):
        seen(path)


def test_a_page_longer_than_a_files_beginning_is_recognised(tmp_path):
    page = {"data": [v2(str(post), "a") for post in range(2000)]}
    assert len(seen(saved(tmp_path, lines(page)), "post")) == 2000


def test_v1_tweets_are_posts(tmp_path):
    def status(post, author):
        user = {"id_str": author, "screen_name": author.upper()}
        return {"id": 1e18, "id_str": post, "user": user, "created_at": CREATED}

    retweet = status("2", "b") | {"retweeted_status": status("1", "a")}
    text = lines({"limit": {}}, status("1", "a"), retweet, {"delete": {}}, retweet)
    path = saved(tmp_path, gzip.compress(text.encode()), "stream.jsonl.gz")
    rows, notes = posts(path)
    assert rows == [("1", "a", None), ("2", "b", "a")]
    assert [note[-2] for note in notes] == ["2", "1"]
    assert posts(saved(tmp_path, json.dumps([retweet])))[0] == rows[1:]
    with pytest.raises(FeedskewError, match=r"not who saw it.*--posts"):
        seen(path)


@pytest.mark.parametrize(
    ("last", "message"),
    [
        ('{"source_platform": "twitter.com", "da', "not whole JSON"),
        (lines({"time": 0}), "not from Zeeschuimer"),
        (lines(met({"rest_id": "1"})), "lacks 'legacy'"),
        (lines(met({}, platform="gab.com")), "only X, TikTok and Instagram"),
        (lines(met(tweet("1", "1")) | {"timestamp_collected": None}), "has no time"),
    ],
)
def test_a_bad_record_is_named_with_its_line(tmp_path, last, message):
    with pytest.raises(FeedskewError, match=rf"a\.ndjson, line 3: .*{message}"):
        seen(saved(tmp_path, lines(met(tweet("1", "1"))) + "\n" + last, "a.ndjson"))


@pytest.fixture
def exports(tmp_path):
    """Ann's second export repeats her first, and then she is shown the same post again."""
    first = [met(tweet("10", "1")), met(tweet("11", "2")), met({**tweet("5", "2")}, "/UserTweets")]
    saved(tmp_path, lines(*first), "ann/mon.ndjson")
    saved(tmp_path, lines(*first[:2], met(tweet("10", "1"), ms=9)), "ann/tue.ndjson")
    saved(tmp_path, lines(first[0]), "_bob/wed.ndjson")
    return tmp_path


def test_whose_exports_they_are(exports):
    def counts(**options):
        return Counter(viewer for (viewer,) in seen(exports, "viewer", **options))

    assert counts(viewer_from="folder") == {"ann": 3, "_bob": 1}
    assert counts(viewer_from="file") == {"mon": 2, "tue": 3, "wed": 1}
    assert counts(viewer="me", columns={"viewer": "login"}) == {"me": 3}
    with pytest.raises(FeedskewError, match=r"2 of them\. Add --viewer NAME"):
        counts()


def test_a_table_without_viewers_can_be_named_likewise(tmp_path):
    path = saved(tmp_path, "time,author\n0,a\n", "ann.bsky.social.csv")
    assert seen(path, "viewer", viewer_from="file") == [("ann.bsky.social",)]


def test_the_summary_says_what_was_left_out(exports):
    run = HistoryRun(exports, Plan(viewer_from="folder"))
    list(run)
    console = Console(width=200, record=True)
    console.print(Summary(run.monitor, run.plan.notes))
    text = console.export_text()
    assert "searches, were left out: 1." in text
    assert "repeat others were left out: 2." in text


@pytest.mark.parametrize("column", ["account", "handle"])
def test_authors_coded_by_handle(exports, column):
    options = {
        "viewer_from": "folder",
        "trait": "side=left",
        "accounts": {column: ["@NAME1", " name2"], "side": ["left", "right"]},
        "follows": {"follower": ["@Ann"], "followed": ["Name1"]},
    }
    with pytest.raises(FeedskewError, match=r"dd --ids handle\.$"):
        feedskew.measure(exports, **options)
    results = feedskew.measure(exports, ids="handle", **options)
    assert results.viewers.sort_by("viewer")["author_share"].to_pylist() == [1, 0.5]
    assert results.windows["network_blocal"].to_pylist() == [0.5]
    options["follows"] = {"follower": ["ann"], "followed": ["1"]}
    with pytest.raises(FeedskewError, match="follows must give handles too"):
        feedskew.measure(exports, ids="handle", **options)
    options["follows"]["followed_handle"] = ["name1"]
    assert feedskew.measure(exports, ids="handle", **options).windows == results.windows


def test_own_posts_are_known_by_id_under_handles(exports):
    results = feedskew.measure(exports / "ann", viewer="1", ids="handle")
    assert (results.outcomes["own_post"], results.outcomes["counted"]) == (2, 1)


def test_handles_are_not_advised_where_they_would_not_match(exports):
    accounts = {"account": ["x", "y"], "side": ["left", "right"]}
    with pytest.raises(FeedskewError, match="No author of any impression"):
        feedskew.measure(exports, viewer="me", trait="side=left", accounts=accounts)


# Rows, distinct authors, reposts and promoted posts, as jq counts them in the raw files.
SAMPLES = {
    "zeeschuimer-x.ndjson": ("x-for-you", 24, 24, 0, 2),
    "zeeschuimer-tiktok.ndjson": ("tiktok-explore", 10, 10, 0, 0),
    "zeeschuimer-instagram.ndjson": ("instagram-home", 10, 10, 0, 0),
    "bluesky-timeline.json": ("bluesky", 10, 4, 3, 0),
    "mastodon-home.json": ("mastodon", 5, 4, 0, 0),
}


@pytest.mark.parametrize("name", SAMPLES)
def test_real_samples(data, name):
    path = data.parent / "samples" / name
    feeds, authors, vias, paid = zip(*seen(path, "feed", "author", "via", "promoted"), strict=True)
    counts = len(feeds), len({*authors}), sum(map(bool, vias)), sum(map(bool, paid))
    assert (*{*feeds}, *counts) == SAMPLES[name]
    assert len(posts(path)[0]) == len(feeds)
