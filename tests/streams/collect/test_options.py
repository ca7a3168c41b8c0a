import sys
from contextlib import closing

import pytest

from streams.collect.journal import Journal
from tests.streams.collect.conftest import invoke
from tests.support.platforms import status, token_of


def test_an_account_from_the_environment(mastodon, monkeypatch):
    arguments = "collect", "mastodon", "--once", "--out", mastodon.out
    invoke(*arguments, fails="Set FEEDSKEW_MASTODON_TOKEN")
    monkeypatch.setenv("FEEDSKEW_MASTODON_TOKEN", f"{token_of('ann')}\n")
    invoke(*arguments, fails="Name the account's server")
    mastodon.server.homes["ann"] = [status(1)]
    assert "Collected 1 impressions" in invoke(*arguments, "--server", mastodon.server.url)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--server", "http://plain.invalid"], "in clear"),
        (["--server", "https://ann:secret@127.0.0.1"], "only the host"),
        (["--out", "-"], "tail -F"),
        (["--out", "feed.csv"], "JSON Lines"),
        (["--out", "."], "JSON Lines"),
        (["--out", "bluesky.toml"], "JSON Lines"),
        (["--out", "bluesky.toml/feed.jsonl"], "Cannot write"),
        (["--state", "bluesky.toml"], "not a database"),
        (["--state", "feed.jsonl"], "a file of their own"),
        (["--write-follows", "follows.txt"], ".csv or .parquet"),
        (["--every", "0"], "1s or longer"),
        (["--credit", "both"], "via or author"),
        (["--feed", "science"], "is not a feed"),
        (["--feed", "at://did:plc:a/app.bsky.feed.generator/x"] * 2, "NAME=URI"),
    ],
)
def test_bad_options_are_refused_before_any_request(bluesky, monkeypatch, tmp_path, options, words):
    monkeypatch.chdir(tmp_path)
    bluesky.once(*options, fails=words)
    assert not bluesky.server.requests


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[[bluesky]]\nhandle = 'a'\npassword = secret", "line 3"),
        ("[[bluesky]]\nhandle = 'a'\nsecret = 'secret'", "needs handle and password"),
        ("[[bluesky]]\nhandle = 'a'\npassword = 7", "in quotes"),
        ("[[mastodon]]\ntoken = 'secret'", "[[bluesky]]"),
    ],
)
def test_a_bad_credentials_file_is_not_quoted(bluesky, text, words):
    bluesky.credentials.write_text(text)
    bluesky.once(fails=words)


def test_two_collectors_cannot_share_a_state(mastodon, tmp_path):
    with closing(Journal(tmp_path / "feed.jsonl-state")):
        mastodon.once(fails="another collector")


@pytest.mark.parametrize(("platform", "sdk"), [("bluesky", "atproto"), ("mastodon",) * 2])
def test_a_missing_extra_is_named(request, monkeypatch, platform, sdk):
    monkeypatch.setitem(sys.modules, sdk, None)
    monkeypatch.delitem(sys.modules, f"streams.collect.{platform}", raising=False)
    request.getfixturevalue(platform).once(fails=f"pip install '.[{platform}]'")
