"""A post as Instagram's web app receives it."""

from urllib.parse import urlsplit

from replay.readers.exports.item import Account, Item, Json

_FEEDS_BY_VIEW = {
    "frontpage": "instagram-home",
    "explore": "instagram-explore",
    "reels": "instagram-reels",
}


def feed(post: Json, request_url: str, page_url: str) -> str | None:
    """Newer files name the view. In older ones the page's address tells it."""
    address = urlsplit(page_url)
    folders = address.path.strip("/").split("/")
    # The address names each reel as it plays, and a tag or a search is under /explore too.
    of_address = folders[0] if len(folders) == 1 or folders[0] == "reels" else None
    view = post.get("_zs_instagram_view") or ("frontpage" if of_address == "" else of_address)
    if view == "frontpage" and "variant=following" in address.query:
        return "instagram-following"
    return _FEEDS_BY_VIEW.get(view or "")


def item(post: Json) -> Item:
    user = post.get("user") or post.get("owner") or {}
    author = Account(
        id=user.get("pk") or user.get("id") or user.get("username"),
        handle=user.get("username"),
        verified=user.get("is_verified"),
    )
    # The extension drops most adverts, so that a post without these marks may be called unpaid.
    is_advert = (
        post.get("product_type") == "ad"
        or post.get("ad_action") is not None
        or "/ads/ig_redirect" in (post.get("link") or "")
    )
    time = post.get("taken_at") or post.get("taken_at_timestamp")
    code = post.get("code") or post["shortcode"]
    return Item(code, author, time, post.get("media_repost_count"), promoted=is_advert)
