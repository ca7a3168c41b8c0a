import csv
import json
import shlex
import stat
import time

import pytest

import feedskew
from tests.streams.collect.conftest import invoke
from tests.support.docs import example
from tests.support.paths import SHARED_DATA
from tests.support.platforms import PASSWORD, did, entry, post_uri

SCIENCE = f"at://{did('owner')}/app.bsky.feed.generator/science"


def entries(newest, oldest):
    return [entry(number) for number in range(newest, oldest - 1, -1)]


def numbers(rows, feed="following"):
    return [int(row["post"].rpartition("/")[2]) for row in rows if row["feed"] == feed]


def test_impressions_carry_the_credited_account_and_are_ready_to_measure(bluesky, tmp_path):
    pinned = entry(1, "star") | {"reason": {"$type": "app.bsky.feed.defs#reasonPin"}}
    bluesky.server.timelines["ann"] = [entry(3, "star", by="robot"), entry(2), pinned]
    bluesky.server.follows["ann"] = ["robot", *(f"n{number}" for number in range(149))]
    follows, accounts = tmp_path / "follows.csv", tmp_path / "accounts.csv"
    rows = bluesky.once("--write-follows", follows, "--write-accounts", accounts)

    assert rows[0] == {
        **{"viewer": did("ann"), "feed": "following", "position": 1, "post": post_uri(3, "star")},
        **{"author": did("star"), "author_handle": "star.test"},
        **{"via": did("robot"), "via_handle": "robot.test"},
        **{"followers": 500, "bot": True, "verified": False, "labels": "bot"},
    }
    assert [(row.get("via"), row["verified"], row["followers"]) for row in rows[1:]] == [
        (None, False, 100),
        (None, True, 400),
    ]
    listed = {row["account"]: row for row in csv.DictReader(accounts.read_text().splitlines())}
    assert {*listed} == {*map(did, bluesky.server.follows["ann"])}
    assert listed[did("robot")]["followers"] == "500"
    assert len(follows.read_text().splitlines()) == 151
    for file in (bluesky.out, tmp_path / "feed.jsonl-state", follows, accounts):
        assert stat.S_IMODE(file.stat().st_mode) == 0o600

    on_rows = feedskew.measure(bluesky.out, trait="bot=true", prevalence=0.1, window="1h")
    assert on_rows.windows["blocal"].to_pylist() == pytest.approx([1 / 3 - 0.1])
    tabled = feedskew.measure(
        bluesky.out, trait="bot=true", accounts=accounts, follows=follows, window="1h"
    )
    assert tabled.windows["prevalence"].to_pylist() == pytest.approx([1 / 150])


def test_the_documented_commands(bluesky, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FEEDSKEW_BLUESKY_HANDLE", "@Ann.test")
    monkeypatch.setenv("FEEDSKEW_BLUESKY_PASSWORD", PASSWORD)
    bluesky.server.feeds[f"at://{did('bsky.app')}/app.bsky.feed.generator/whats-hot"] = [
        entry(1, "a" * 100)
    ]
    collect = example("collecting.md", "collect bluesky").partition("\nfeedskew")[2]
    collect = collect.replace("https://bsky.social", bluesky.server.url).replace("\\\n", "")
    assert bluesky.server.url in collect
    invoke(*shlex.split(collect), "--once")
    invoke(*shlex.split(example("collecting.md", "feedskew monitor"))[1:])
    (window,) = csv.DictReader((tmp_path / "feedskew-out" / "windows.csv").read_text().splitlines())
    assert (window["feed"], float(window["blocal"])) == ("discover", pytest.approx(0.99))


def test_credit_can_go_to_the_author(bluesky):
    bluesky.server.timelines["ann"] = [entry(3, "star", by="robot")]
    (row,) = bluesky.once("--credit", "author")
    assert (row["via"], row["bot"], row["verified"], row["followers"]) == (did("robot"), 0, 1, 400)


def test_the_timeline_is_followed_without_repeat_or_gap_and_without_a_new_login(bluesky):
    timeline = bluesky.server.timelines["ann"] = entries(30, 1)
    assert numbers(bluesky.once("--page-size", 10)) == [*range(30, 20, -1)]
    assert bluesky.once("--page-size", 10) == []
    timeline[:0] = [entry(30, by="robot"), *entries(65, 51), *[None] * 25, *entries(40, 31)]
    rows = bluesky.once("--page-size", 10)
    assert numbers(rows) == [30, *range(65, 50, -1), *range(40, 30, -1)]
    assert [row["position"] for row in rows] == [*range(1, 27)]
    del timeline[:45]
    assert bluesky.once("--page-size", 10) == []
    assert len(bluesky.server.asked("createSession")) == 1


def test_a_known_repost_at_the_top_hides_nothing_below_it(bluesky):
    bluesky.server.timelines["ann"] = [entry(2, by="b"), entry(1)]
    bluesky.once()
    bluesky.server.timelines["ann"] = [entry(2, by="b"), *entries(6, 3), entry(1)]
    assert numbers(bluesky.once("--page-size", 2)) == [6, 5, 4, 3]


def test_deleting_all_known_posts_does_not_bring_in_the_whole_past(bluesky):
    timeline = bluesky.server.timelines["ann"] = entries(100, 1)
    bluesky.once("--page-size", 5)
    del timeline[:5]
    assert numbers(bluesky.once("--page-size", 5)) == [95, 94, 93, 92, 91]


def test_a_timeline_that_began_empty_is_read_whole_and_a_repeated_cursor_ends_it(bluesky):
    assert bluesky.once() == []
    bluesky.server.script["getTimeline"] = [
        (200, {"feed": entries(n, n), "cursor": cursor}, {})
        for n, cursor in [(3, "x"), (2, "y"), (1, "x"), (0, "z")]
    ]
    assert numbers(bluesky.once()) == [3, 2, 1]


def test_a_custom_feed_counts_what_was_not_on_its_last_page(bluesky):
    def poll(*page):
        bluesky.server.feeds[SCIENCE] = [*map(entry, page)]
        address = "https://bsky.app/profile/owner.test/feed/science"
        return numbers(bluesky.once("--feed", address, "--page-size", 3), "science")

    assert poll(1, 2, 3, 4) == [1, 2, 3]
    assert poll(3, 5, 1) == [5]
    assert bluesky.rows()[-1]["position"] == 2
    assert poll() == []
    assert poll(5, 2, 3) == [2]
    assert len(bluesky.server.asked("getFeed")) == 4


def test_sessions_are_refreshed_and_renewed(bluesky):
    server = bluesky.server
    server.access_s, server.timelines["ann"] = 60, entries(1, 1)
    assert bluesky.once()
    server.access_s = 7200
    bluesky.once()
    assert server.asked("refreshSession")
    assert len(server.asked("createSession")) == 1
    server.tokens.clear()
    server.timelines["ann"] = entries(2, 1)
    assert numbers(bluesky.once()) == [2]
    assert len(server.asked("createSession")) == 2


def test_a_generator_that_claims_an_expired_token_does_not_use_up_the_logins(bluesky):
    bluesky.server.script["getFeed"] = [(400, {"error": "ExpiredToken"}, {})] * 9
    bluesky.once("--feed", SCIENCE, fails="will log in again")
    assert len(bluesky.server.asked("createSession")) == 1


@pytest.mark.parametrize(
    ("status", "headers", "waited_s"),
    [
        (429, {"Retry-After": "17", "RateLimit-Remaining": "0"}, 17),
        (429, {"RateLimit-Reset": 40}, 40),
        (429, {}, 60),
        (200, {"RateLimit-Reset": 25, "RateLimit-Remaining": "0"}, 25),
    ],
)
def test_rate_limits_are_waited_out(bluesky, clock, status, headers, waited_s):
    bluesky.once()
    headers = {k: str(int(time.time()) + v) if type(v) is int else v for k, v in headers.items()}
    bluesky.server.timelines["ann"] = entries(1, 1)
    body = {"feed": entries(1, 1)} if status == 200 else {"error": "RateLimitExceeded"}
    bluesky.server.script["getTimeline"] = [(status, body, headers)]
    assert numbers(bluesky.once()) == [1]
    assert waited_s - 10 < sum(clock) <= waited_s


def test_a_failing_account_or_feed_stops_no_other(bluesky):
    bluesky.log_in("bob", "ann", wrong=["bob"])
    bluesky.server.timelines["ann"] = [entry(2), {"post": {}}, entry(1)]
    bluesky.server.feeds[SCIENCE] = entries(7, 7)
    rows = bluesky.once("--feed", f"{SCIENCE}-gone", "--feed", f"sci={SCIENCE}", fails="2 of 2")
    assert (numbers(rows), numbers(rows, "sci")) == ([2, 1], [7])
    for words in ("bob.test, login", "app password", "400 UnknownFeed", "Left out 1 entries"):
        assert words in bluesky.said


def test_a_poll_that_fails_half_way_loses_nothing(bluesky, elsewhere):
    timeline = bluesky.server.timelines["ann"] = entries(1, 1)
    bluesky.once()
    faults = [
        (502, {"error": "UpstreamFailure"}, {}),
        (200, b"<html>", {"Content-Type": "text/html"}),
        (200, b"{", {}),
        (200, {"feed": None}, {}),
        (307, {}, {"Location": elsewhere.url}),
    ]
    timeline[:0] = entries(4, 2)
    for fault in faults:
        bluesky.server.script["getTimeline"] = [None, fault]
        assert bluesky.once("--page-size", 2, fails="feed following") == []
    bluesky.server.script["getProfiles"] = [faults[0]]
    assert numbers(bluesky.once("--page-size", 2)) == [4, 3, 2]
    assert "without a follower count" in bluesky.said


def test_a_real_page(bluesky, data):
    page = json.loads((SHARED_DATA.parent / "samples" / "bluesky-timeline.json").read_text())
    bluesky.server.timelines["ann"] = page["feed"]
    rows = bluesky.once()
    assert [row["post"] for row in rows] == [one["post"]["uri"] for one in page["feed"]]
