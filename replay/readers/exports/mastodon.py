"""Mastodon's timelines. A boost is a status of the booster's, with the original inside it."""

from urllib.parse import urlsplit

from replay.readers.exports.item import Account, Item, Json, Page, Repost, inside


def impression(status: Json, credit: str = "via", domain: str | None = None) -> Json:
    """The impression's fields for one status, less its time, viewer and feed."""
    return item(status, domain).impression(credit)


def page(record: Json) -> Page | None:
    """A saved page is an array of such records."""
    return Page([item(record)], "mastodon") if inside(record, "account", "acct") else None


def item(status: Json, domain: str | None = None) -> Item:
    """A post is known by its URI, because an id holds only on the server that issued it."""
    post, repost = status.get("reblog") or status, None
    if post is not status:
        repost = Repost(account(status["account"], domain), status["uri"], status.get("created_at"))
    author = account(post["account"], domain)
    return Item(post["uri"], author, post.get("created_at"), post.get("reblogs_count"), repost)


def account(profile: Json, domain: str | None = None) -> Account:
    """Its id is `name@domain` in lower case, which is the same on every server.

    `domain` is that of the answering server's own accounts. Without it, the profile's host serves.

    >>> account({"acct": "Ann", "url": "https://social.example/@Ann"}).id
    'ann@social.example'
    """
    handle = profile["acct"]
    if "@" not in handle and (domain := domain or urlsplit(profile.get("url") or "").hostname):
        handle = f"{handle}@{domain}"
    return Account(
        id=handle.lower(),
        handle=handle,
        followers=profile.get("followers_count"),
        bot=profile.get("bot"),
        # All that Mastodon verifies is that a link in the profile leads back to it.
        verified=any(field.get("verified_at") for field in profile.get("fields") or ()),
    )
