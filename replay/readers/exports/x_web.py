"""A tweet as X's own web app receives it. A retweet has the original inside it."""

from urllib.parse import urlsplit

from replay.readers.exports import x_v1
from replay.readers.exports.item import Account, Item, Json, Repost, inside

_FEEDS = {
    "HomeTimeline": "x-for-you",
    "HomeLatestTimeline": "x-following",
    "ListLatestTweetsTimeline": "x-list",
}


def feed(_: Json, request_url: str, page_url: str) -> str | None:
    """Only the request tells: both home feeds are tabs of one page."""
    return _FEEDS.get(urlsplit(request_url).path.rpartition("/")[2])


def item(tweet: Json) -> Item:
    own = _post(tweet)
    if original := inside(_unwrapped(tweet), "legacy", "retweeted_status_result", "result"):
        own = _post(original)._replace(repost=Repost(own.author, own.post, own.time))
    return own._replace(promoted=tweet.get("promoted"))


def _unwrapped(tweet: Json) -> Json:
    return tweet.get("tweet") or tweet


def _post(tweet: Json) -> Item:
    """Never by `id`, which the extension may have rounded."""
    tweet = _unwrapped(tweet)
    legacy = tweet["legacy"]
    author = _author(tweet) if "rest_id" in tweet else x_v1.account(tweet["user"])
    post = tweet.get("rest_id") or legacy["id_str"]
    return Item(post, author, legacy.get("created_at"), legacy.get("retweet_count"))


def _author(tweet: Json) -> Account:
    user = inside(tweet, "core", "user_results", "result") or {}
    badges = [
        user.get("is_blue_verified"),
        inside(user, "verification", "verified"),
        inside(user, "legacy", "verified"),
    ]
    return Account(
        id=tweet["legacy"].get("user_id_str") or user.get("rest_id"),
        handle=inside(user, "core", "screen_name") or inside(user, "legacy", "screen_name"),
        followers=inside(user, "legacy", "followers_count"),
        verified=any(badges) if user else None,
    )
