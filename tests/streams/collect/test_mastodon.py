import json
from datetime import UTC, datetime, timedelta

import pyarrow.parquet as pq
import pytest

from tests.support.paths import SHARED_DATA
from tests.support.platforms import status


def statuses(newest, oldest):
    return [status(number) for number in range(newest, oldest - 1, -1)]


def numbers(rows):
    return [int(row["post"].rpartition("/")[2]) for row in rows]


def test_boosts_traits_and_tables(mastodon, tmp_path):
    mastodon.server.homes["ann"] = [status(3, "star@far.test", by="robot"), status(2, "star")]
    mastodon.server.follows["ann"] = ["robot", *(f"n{number}@far.test" for number in range(84))]
    follows, accounts = tmp_path / "follows.csv", tmp_path / "accounts.parquet"
    boost, own = mastodon.once("--write-follows", follows, "--write-accounts", accounts)
    assert boost == {
        **{"viewer": "ann@home.test", "feed": "home", "position": 1},
        **{"post": "https://home.test/3", "followers": 500, "bot": True, "verified": False},
        **{"author": "star@far.test", "author_handle": "star@far.test"},
        **{"via": "robot@home.test", "via_handle": "robot@home.test"},
    }
    assert (own["author"], own.get("via"), own["verified"]) == ("star@home.test", None, True)
    assert "ann@home.test,robot@home.test,robot@home.test" in follows.read_text().splitlines()
    table = pq.read_table(accounts)
    assert (len(table), sum(table["bot"].to_pylist())) == (85, 1)

    mastodon.log_in("ann", "bob", wrong=["ann"])
    mastodon.server.follows["bob"] = ["robot"]
    mastodon.once("--write-follows", follows, fails="1 of 2 accounts")
    assert len(follows.read_text().splitlines()) == 1 + 85 + 1


@pytest.mark.parametrize("first", [0, 3])
def test_polls_neither_repeat_nor_leave_a_gap(mastodon, first):
    home = mastodon.server.homes["ann"] = statuses(first, 1)
    assert len(mastodon.once()) == first
    assert mastodon.once() == []
    home[:0] = statuses(50, first + 1)
    assert numbers(mastodon.once()) == [*range(50, first, -1)]
    assert mastodon.once() == []


def test_a_feed_that_is_being_rebuilt_is_asked_for_again(mastodon, clock):
    mastodon.server.homes["ann"] = statuses(3, 1)
    refresh = {"Mastodon-Async-Refresh": 'id="x", retry=7'}
    mastodon.server.script["home"] = [(206, statuses(3, 3), refresh), (206, b"", {})]
    assert numbers(mastodon.once()) == [3, 2, 1]
    assert clock == [7, 5]
    mastodon.server.homes["ann"] = statuses(5, 1)
    mastodon.server.script["home"] = [(206, statuses(5, 5), {})] * 4
    assert mastodon.once(fails="put the request off") == []
    assert numbers(mastodon.once()) == [5, 4]


@pytest.mark.parametrize("spell", [datetime.isoformat, lambda at: str(int(at.timestamp()))])
def test_a_rate_limit_is_waited_out(mastodon, clock, spell):
    mastodon.server.homes["ann"] = statuses(1, 1)
    reset = spell(datetime.now(UTC) + timedelta(seconds=200))
    headers = {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": reset}
    mastodon.server.script["home"] = [(429, {"error": "Too many requests"}, headers)]
    assert numbers(mastodon.once()) == [1]
    assert 180 < sum(clock) < 202


def test_faults_stop_no_other_account_and_lose_nothing(mastodon, elsewhere):
    mastodon.log_in("bob", "ann", wrong=["bob"])
    home = mastodon.server.homes["ann"] = statuses(1, 1)
    assert numbers(mastodon.once(fails="refused the token")) == [1]
    mastodon.log_in("ann")
    home[:0] = statuses(3, 2)
    for fault in [
        (503, b"<html>", {}),
        (200, b"<html>", {}),
        (200, {"error": "odd"}, {}),
        (200, [{}], {}),
        (302, {}, {"Location": elsewhere.url}),
    ]:
        mastodon.server.script["home"] = [None, fault]
        assert mastodon.once(fails="feed home") == []
    assert numbers(mastodon.once()) == [3, 2]


def test_an_account_that_is_listed_twice_is_polled_once(mastodon):
    mastodon.log_in("ann", "ann")
    mastodon.server.homes["ann"] = statuses(2, 1)
    assert numbers(mastodon.once(fails="listed twice")) == [2, 1]


def test_a_real_page(mastodon, data):
    page = json.loads((SHARED_DATA.parent / "samples" / "mastodon-home.json").read_text())
    mastodon.server.homes["ann"] = page
    rows = mastodon.once()
    assert [row["post"] for row in rows] == [(one["reblog"] or one)["uri"] for one in page]
