"""Bluesky's timeline and custom feeds. There is no "since": a poll reads from the top."""

import logging
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from hashlib import blake2b
from typing import Any, NamedTuple

from atproto import models  # type: ignore[import-untyped]

from monitors.errors import FeedskewError
from replay.readers.exports import bluesky
from replay.readers.exports.item import Account, Item, Json
from streams.collect.account import Polled, PollError, readable
from streams.collect.bluesky_followers import FollowerCounts
from streams.collect.bluesky_session import BlueskySession
from streams.collect.credentials import Login
from streams.collect.journal import Journal
from streams.collect.limits import Allowance

log = logging.getLogger(__name__)

TIMELINE = "following"

_MAX_PAGES = 200
_MAX_FOLLOW_PAGES = 10_000
_REMEMBERED = 1_000
_FEED = re.compile(
    r"(?:(?P<name>[^=]+)=)?(?:at://|https://bsky\.app/profile/)(?P<owner>[\w.:%-]+)"
    r"/(?:app\.bsky\.feed\.generator|feed)/(?P<key>[\w.:~-]+)/?"
)


class Generator(NamedTuple):
    owner: str
    key: str


def viewers(
    logins: Sequence[Login],
    journal: Journal,
    feeds: Mapping[str, Generator],
    page: int,
    credit: str,
) -> list["BlueskyViewer"]:
    # The limit is by address, so all accounts on a server share it.
    allowances = {login.server: Allowance(login.server, "ratelimit-") for login in logins}
    counts = FollowerCounts()
    sessions = [BlueskySession(login, journal, allowances[login.server]) for login in logins]
    return [
        BlueskyViewer(login.name, session, feeds, page, credit, counts)
        for login, session in zip(logins, sessions, strict=True)
    ]


def parse_feeds(texts: Sequence[str]) -> dict[str, Generator]:
    feeds: dict[str, Generator] = {}
    for text in texts:
        if not (parts := _FEED.fullmatch(text.strip())):
            raise FeedskewError(
                f"{text!r} is not a feed. Give its address in the app, or its URI, as in "
                "at://did:plc:abc/app.bsky.feed.generator/science."
            )
        if (name := parts["name"] or parts["key"]) in (TIMELINE, *feeds):
            raise FeedskewError(f"Two feeds are named {name!r}. Name one: --feed NAME=URI.")
        feeds[name] = Generator(parts["owner"], parts["key"])
    return feeds


class BlueskyViewer:
    def __init__(
        self,
        name: str,
        session: BlueskySession,
        generators: Mapping[str, Generator],
        page: int,
        credit: str,
        counts: FollowerCounts,
    ) -> None:
        self.name = name
        self.feeds: Sequence[str] = [TIMELINE, *generators]
        self._session, self._generators, self._counts = session, {**generators}, counts
        self._page, self._credit = page, credit

    def identify(self) -> str:
        return self._session.did()

    def poll(self, feed: str, place: Any) -> Polled:
        known, floor = place or ([], None)
        served = self._timeline({*known}, floor) if feed == TIMELINE else self._custom(feed)
        marks = {_mark(item): None for item in served if item}
        seen, new = {*known}, []
        for position, item in enumerate(served, 1):
            if item and (mark := _mark(item)) not in seen:
                seen.add(mark)
                new.append((position, item))
        if feed == TIMELINE:
            # Deletions pull older posts back onto the page, so more than a page is remembered.
            known = [*(marks | dict.fromkeys(known))][:_REMEMBERED]
            floor = min(map(_entered, filter(None, served[: self._page])), default=floor or "")
        elif marks:  # an empty answer does not mean that the posts have left the feed
            known = [*marks]
        items = self._counts.added_to_items(self._session, [item for _, item in new], self._credit)
        rows = [
            item.impression(self._credit) | {"position": position}
            for (position, _), item in zip(new, items, strict=True)
        ]
        return Polled(rows, (known, floor), served.count(None))

    def followed(self) -> list[Account]:
        def ask(cursor: str | None) -> Json:
            asked = models.AppBskyGraphGetFollows.Params(actor=viewer, limit=100, cursor=cursor)
            return self._session.query("app.bsky.graph.getFollows", asked)

        viewer = self.identify()
        profiles = [p for page in self._pages(ask, "follows", _MAX_FOLLOW_PAGES) for p in page]
        return self._counts.added(self._session, [*map(bluesky.account, profiles)])

    def _timeline(self, known: set[str], floor: str | None) -> list[Item | None]:
        """The first page; after that, every page down to where the last poll began."""

        def ask(cursor: str | None) -> Json:
            asked = models.AppBskyFeedGetTimeline.Params(limit=self._page, cursor=cursor)
            return self._session.query("app.bsky.feed.getTimeline", asked)

        served: list[Item | None] = []
        for page in self._pages(ask, "feed", _MAX_PAGES):
            served += (items := readable(page, bluesky.item))
            # Only the lowest tells: a repost that is made again brings a known post to the top.
            last = next(filter(None, reversed(items)), None)
            # The floor is for when the known posts have been deleted.
            if last and (floor is None or _mark(last) in known or _entered(last) < floor):
                break
        return served

    def _custom(self, feed: str) -> list[Item | None]:
        """One page only: each fetch can move a generator on, and use up the viewer's posts."""
        owner, key = self._generators[feed]
        if not owner.startswith("did:"):
            handle = models.ComAtprotoIdentityResolveHandle.Params(handle=owner)
            owner = self._session.query("com.atproto.identity.resolveHandle", handle)["did"]
            self._generators[feed] = Generator(owner, key)

        def ask(cursor: str | None) -> Json:
            uri = f"at://{owner}/app.bsky.feed.generator/{key}"
            asked = models.AppBskyFeedGetFeed.Params(feed=uri, limit=self._page, cursor=cursor)
            return self._session.query("app.bsky.feed.getFeed", asked)

        return readable(next(filter(None, self._pages(ask, "feed", _MAX_PAGES)), []), bluesky.item)

    def _pages(self, ask: Callable[[str | None], Json], key: str, most: int) -> Iterator[list[Any]]:
        """An empty page is not the end. A missing or repeated cursor is."""
        cursor, used = None, set()
        for _ in range(most):
            if not isinstance((answer := ask(cursor)).get(key), list):
                raise PollError(f"the answer has no list named {key}")
            yield answer[key]
            if not (cursor := answer.get("cursor")) or cursor in used:
                return
            used.add(cursor)
        log.warning("%s: stopped after %d pages; what is older is missed.", self.name, most)


def _mark(item: Item) -> str:
    """The same post is another impression when another account reposts it."""
    by = item.repost.by.id if item.repost else ""
    return blake2b(f"{item.post} {by}".encode(), digest_size=8).hexdigest()


def _entered(item: Item) -> str:
    """When it entered the timeline. The server's times sort as text."""
    return str((item.repost.time if item.repost else item.time) or "9")
