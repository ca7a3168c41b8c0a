"""Version 2 of X's API: its own pages, and twarc2's, raw or flattened to a tweet a line."""

from collections.abc import Mapping

from replay.readers.exports.item import Account, Item, Json, Page, Repost, inside

_HOME = "/timelines/reverse_chronological"
_OF_A_PAGE = {"data", "includes", "meta", "errors", "matching_rules", "__twarc"}
_OF_A_TWEET = {"text", "edit_history_tweet_ids", "edit_history_post_ids", "__twarc"}


def page(record: Json) -> Page | None:
    url, collected = inside(record, "__twarc", "url"), inside(record, "__twarc", "retrieved_at")
    if record and {*record} <= _OF_A_PAGE:
        data = record.get("data") or []
        tweets = data if isinstance(data, list) else [data]
        # A page that does not say where it is from is taken for the home timeline.
        is_home = _HOME in (url or _HOME)
    elif "author_id" in record and not _OF_A_TWEET.isdisjoint(record):
        tweets, is_home = [record], _HOME in (url or "")
    else:
        return None
    if not all(isinstance(tweet, dict) and "id" in tweet for tweet in tweets):
        return None
    included = record.get("includes") or {}
    users = {user["id"]: user for user in included.get("users") or ()}
    # X's documents use both words.
    posts = {post["id"]: post for post in included.get("tweets") or included.get("posts") or ()}
    return Page(
        [_item(tweet, posts, users) for tweet in tweets],
        "x-following" if is_home else None,
        collected,
        visit=f"{collected} {url}" if collected else None,
        is_control=not tweets and "errors" in record,
    )


def _item(tweet: Json, posts: Mapping[str, Json], users: Mapping[str, Json]) -> Item:
    post, repost = tweet, None
    for reference in tweet.get("referenced_tweets") or tweet.get("referenced_posts") or ():
        if reference["type"] == "retweeted":
            # Flattening merges the original into the reference. A deleted one has only its id.
            post = posts.get(reference["id"], reference)
            repost = Repost(_author(tweet, users), tweet["id"], tweet.get("created_at"))
    counts = post.get("public_metrics") or {}
    reposts = counts.get("retweet_count", counts.get("repost_count"))
    return Item(post["id"], _author(post, users), post.get("created_at"), reposts, repost)


def _author(tweet: Json, users: Mapping[str, Json]) -> Account:
    user = tweet.get("author") or users.get(tweet.get("author_id", ""), {})
    return Account(
        id=tweet.get("author_id"),
        handle=user.get("username"),
        followers=inside(user, "public_metrics", "followers_count"),
        verified=user.get("verified"),
    )
