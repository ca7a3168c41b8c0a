"""Tweets from version 1.1 of Twitter's API. They say what was posted, not who saw it."""

from replay.readers.exports.item import Account, Item, Json, Page, Repost

_CONTROL = {
    *("delete", "limit", "scrub_geo", "status_withheld", "user_withheld"),
    *("disconnect", "warning"),
}


def page(record: Json) -> Page | None:
    if "id_str" in record and isinstance(record.get("user"), dict):
        return Page([item(record)], None)
    return Page([], None, is_control=True) if record and {*record} <= _CONTROL else None


def item(tweet: Json) -> Item:
    post, repost = tweet.get("retweeted_status") or tweet, None
    if post is not tweet:
        repost = Repost(account(tweet["user"]), tweet["id_str"], tweet["created_at"])
    author = account(post["user"])
    return Item(post["id_str"], author, post["created_at"], post.get("retweet_count"), repost)


def account(user: Json) -> Account:
    followers, verified = user.get("followers_count"), user.get("verified")
    return Account(user["id_str"], user.get("screen_name"), followers, verified=verified)
