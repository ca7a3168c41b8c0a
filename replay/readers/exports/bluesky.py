"""Bluesky's `getTimeline` and `getFeed`. An entry is the original, and names its reposter."""

from replay.readers.exports.item import Account, Item, Json, Page, Repost, inside

_REPOST = "app.bsky.feed.defs#reasonRepost"
_BROKEN_HANDLE = "handle.invalid"


def impression(entry: Json, credit: str = "via") -> Json:
    """The impression's fields for one `feedViewPost`, less its time, viewer and feed.

    >>> impression({"post": {"uri": "at://did:plc:a/p/1", "author": {"did": "did:plc:a"}}})["post"]
    'at://did:plc:a/p/1'
    """
    return item(entry).impression(credit)


def page(record: Json) -> Page | None:
    """A saved answer, or one entry of one. Neither says which feed it is from."""
    entries = record["feed"] if isinstance(record.get("feed"), list) else [record]
    if all(inside(entry, "post", "author", "did") for entry in entries[:1]):
        return Page([*map(item, entries)], "bluesky")
    return None


def item(entry: Json) -> Item:
    post, reason = entry["post"], entry.get("reason") or {}
    repost = None
    if reason.get("$type") == _REPOST:
        repost = Repost(account(reason["by"]), reason.get("uri"), reason.get("indexedAt"))
    author = account(post["author"])
    return Item(post["uri"], author, post.get("indexedAt"), post.get("repostCount"), repost)


def account(profile: Json) -> Account:
    """From any profile view. Only the detailed one, which feeds lack, counts followers."""
    labels: set[tuple[str, str]] = set()
    for label in sorted(profile.get("labels") or (), key=lambda label: label.get("cts") or ""):
        (labels.discard if label.get("neg") else labels.add)((label.get("src"), label["val"]))
    values = sorted({value for _, value in labels})
    handle = profile.get("handle")
    return Account(
        id=profile["did"],
        handle=None if handle == _BROKEN_HANDLE else handle,
        followers=profile.get("followersCount"),
        bot="bot" in values,
        verified=inside(profile, "verification", "verifiedStatus") == "valid",
        # An empty cell would leave the account out of a trait, where it should count against it.
        labels=" ".join(values) or "none",
    )
