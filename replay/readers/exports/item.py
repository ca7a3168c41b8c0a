"""One entry of a feed or an archive, in the same terms for every platform."""

from typing import Any, NamedTuple

Json = dict[str, Any]
Time = str | int | float
"""As the platform spells it."""


class Account(NamedTuple):
    """What a platform says of an account. None is for what it does not say."""

    id: str | None = None
    handle: str | None = None
    followers: int | None = None
    bot: bool | None = None
    verified: bool | None = None
    labels: str | None = None
    """Sorted, and separated by spaces."""

    def traits(self) -> Json:
        return _known(
            followers=self.followers, bot=self.bot, verified=self.verified, labels=self.labels
        )


class Repost(NamedTuple):
    by: Account
    id: str | None = None
    time: Time | None = None


class Item(NamedTuple):
    """Always the original post, however the platform nests a repost."""

    post: str
    author: Account
    time: Time | None = None
    """When it was posted."""
    reposts: int | None = None
    repost: Repost | None = None
    promoted: bool | None = None

    def impression(self, credit: str = "via") -> Json:
        """Its fields in the wire format. The traits are those of the credited account."""
        via = self.repost.by if self.repost else Account()
        credited = via if self.repost and credit == "via" else self.author
        return credited.traits() | _known(
            post=self.post,
            author=self.author.id,
            author_handle=self.author.handle,
            via=via.id,
            via_handle=via.handle,
            promoted=self.promoted,
        )


class Page(NamedTuple):
    """What one record of an export holds."""

    items: list[Item]
    feed: str | None
    """None if they were not shown in a feed."""
    collected: Time | None = None
    visit: str | None = None
    """Positions run on through the pages of one visit."""
    is_control: bool = False
    """It is a notice or an error, in place of posts."""


def inside(record: Any, *path: str) -> Any:
    """The value at a path, or None if any step is missing."""
    for key in path:
        record = record.get(key) if isinstance(record, dict) else None
    return record


def _known(**fields: Any) -> Json:
    return {name: value for name, value in fields.items() if value is not None}
