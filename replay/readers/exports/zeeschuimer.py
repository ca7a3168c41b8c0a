"""The browser extension's NDJSON: one post a line, in an envelope that says where it was met."""

from monitors.errors import FeedskewError
from replay.readers.exports import instagram, tiktok, x_web
from replay.readers.exports.item import Json, Page

_PLATFORMS = {
    "twitter.com": x_web,
    "x.com": x_web,
    "tiktok.com": tiktok,
    "instagram.com": instagram,
}


def page(record: Json) -> Page | None:
    # 4CAT turns the envelope inside out.
    envelope = record.get("__import_meta") or record
    post = record.get("data") if envelope is record else record
    if "source_platform" not in envelope or not isinstance(post, dict):
        return None
    if not (platform := _PLATFORMS.get(envelope["source_platform"])):
        raise FeedskewError(
            f"it is from {envelope['source_platform']!r}, and only X, TikTok and Instagram are "
            "read from Zeeschuimer; leave this file out"
        )
    urls = envelope.get("source_url") or "", envelope.get("source_platform_url") or ""
    return Page(
        [platform.item(post)],
        platform.feed(post, *urls),
        # Without it the time is unreadable, for the post's own says nothing of when it was seen.
        envelope.get("timestamp_collected") or "",
        str(envelope.get("nav_index")),
    )
