"""Follower counts, which the profiles in Bluesky's feeds and follow lists lack."""

import logging
import time
from collections.abc import Sequence

from atproto import models  # type: ignore[import-untyped]

from replay.readers.exports.item import Account, Item
from streams.collect.account import PollError
from streams.collect.bluesky_session import BlueskySession

log = logging.getLogger(__name__)

_PER_REQUEST = 25
_FRESH_S = 6 * 3600


class FollowerCounts:
    """Shared by all viewers, so that an account is looked up once in some hours."""

    def __init__(self) -> None:
        self._counts: dict[str, int | None] = {}
        self._stale_at = 0.0

    def added(self, session: BlueskySession, accounts: Sequence[Account]) -> list[Account]:
        """An account that cannot be looked up has no count: its impression is worth keeping."""
        if time.monotonic() >= self._stale_at:
            self._counts, self._stale_at = {}, time.monotonic() + _FRESH_S
        counts = self._counts
        unknown = [*{one.id: None for one in accounts if one.id and one.id not in counts}]
        try:
            for start in range(0, len(unknown), _PER_REQUEST):
                asked = unknown[start : start + _PER_REQUEST]
                parameters = models.AppBskyActorGetProfiles.Params(actors=asked)
                profiles = session.query("app.bsky.actor.getProfiles", parameters).get("profiles")
                found = {one.get("did"): one.get("followersCount") for one in profiles or ()}
                counts |= {did: found.get(did) for did in asked}
        except PollError as error:
            log.warning("Some accounts go without a follower count: %s.", error)
        return [one._replace(followers=counts.get(one.id or "")) for one in accounts]

    def added_to_items(
        self, session: BlueskySession, items: Sequence[Item], credit: str
    ) -> list[Item]:
        """To the account that is credited with each."""
        reposts = [item.repost if credit == "via" else None for item in items]
        pairs = [*zip(items, reposts, strict=True)]
        credited = self.added(session, [by.by if by else item.author for item, by in pairs])
        return [
            item._replace(repost=repost._replace(by=one)) if repost else item._replace(author=one)
            for (item, repost), one in zip(pairs, credited, strict=True)
        ]
