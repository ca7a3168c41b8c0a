"""A video as TikTok's web app receives it."""

import re
from urllib.parse import urlsplit

from replay.readers.exports.item import Account, Item, Json, inside

_FEEDS_BY_REQUEST = {
    "/api/recommend/item_list": "tiktok-for-you",
    "/api/following/item_list": "tiktok-following",
    "/api/explore/item_list": "tiktok-explore",
}
_FEEDS_BY_PAGE = {
    "": "tiktok-for-you",
    "/foryou": "tiktok-for-you",
    "/following": "tiktok-following",
    "/explore": "tiktok-explore",
}
_LANGUAGE = re.compile(r"^/[a-z]{2}(-[A-Za-z]+)*(?=/|$)")


def feed(_: Json, request_url: str, page_url: str) -> str | None:
    """A page's first videos come within its HTML, so their request is for the page itself."""
    path = urlsplit(request_url or page_url).path.rstrip("/")
    return _FEEDS_BY_REQUEST.get(path) or _FEEDS_BY_PAGE.get(_LANGUAGE.sub("", path))


def item(video: Json) -> Item:
    user = video.get("author") or {}
    if isinstance(user, str):
        user = {"id": video.get("authorId"), "uniqueId": user}
    author = Account(
        id=user.get("id") or user.get("uniqueId"),
        handle=user.get("uniqueId"),
        followers=inside(video, "authorStats", "followerCount"),
        verified=user.get("verified"),
    )
    shares = inside(video, "stats", "shareCount")
    return Item(video["id"], author, video.get("createTime"), shares, promoted=video.get("isAd"))
