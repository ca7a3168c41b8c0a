"""An archive's posts in whole calendar days, oldest first, whatever the order of its rows."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta, tzinfo
from itertools import chain, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from monitors.arrays import Ints
from monitors.errors import FeedskewError
from monitors.ids import NO_ID, id_keys
from replay.feeds.network import Network
from replay.rankers.batches import Numbers, Posts, starts_of
from replay.readers.sorting import sorted_by_last_column

# Quiet days are taken together, or the fixed cost of each step would outweigh its work.
_ENOUGH_POSTS, MOST_DAYS = 1 << 17, 64


@dataclass(frozen=True)
class Stretch:
    """Some days in order, each with a post."""

    days: Sequence[date]
    end_ms: Ints
    """By day: the midnight that ends it."""
    starts: Ints
    """By day: its first row in `posts`."""
    posts: Posts
    origin: Numbers
    """By post: the account that it reposts, or -1."""


class PostArchive:
    """Reads every post at once, into a sort that spills to disk. Its days can be drawn once."""

    def __init__(
        self,
        batches: Iterable[pa.RecordBatch],
        network: Network,
        columns: Sequence[str] = (),
        on_read: Callable[[int], None] = lambda posts: None,
    ) -> None:
        self._network, self._columns, self._on_read = network, columns, on_read
        self.read = self.kept = self.repeated = self.reposts = 0
        """Posts in all, by known accounts, and listed again; and those that viewers reposted."""
        self.has_counts = False
        self._has_posted = np.zeros(len(network), np.bool_)
        self._is_viewer = np.diff(network.graph.starts) > 0
        self._stranger = ""
        in_order = sorted_by_last_column(map(self._numbered, batches))
        self._sorted = chain([*islice(in_order, 1)], in_order)
        if not self._has_posted[network.graph.followers > 0].any():
            author = self._stranger or network.ids[self._has_posted.argmax()].as_py()
            raise FeedskewError(
                "The follows match no author of the posts: followed accounts look like "
                f"{network.ids[network.graph.followed[0]].as_py()[:60]!r}, and authors like "
                f"{author[:60]!r}. Check that both use the same kind of id, or name the right "
                "columns with --column author=NAME and --column followed=NAME."
            )

    @property
    def has_posting_viewer(self) -> bool:
        return bool(self._has_posted[self._is_viewer].any())

    def stretches(self, zone: tzinfo, most_days: int = MOST_DAYS) -> Iterator[Stretch]:
        held: list[tuple[date, int, pa.Table]] = []
        for day, end_ms, posts in _by_day(self._sorted, zone):
            held.append((day, end_ms, self._without_repeats(_with_ties_settled(posts))))
            if len(held) == most_days or sum(len(own[2]) for own in held) >= _ENOUGH_POSTS:
                yield self._stretch(held)
                held = []
        if held:
            yield self._stretch(held)

    def _numbered(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        """Only numbers are sorted. A post by an unknown account reaches nobody, and is dropped."""
        author = self._network.numbers(id_keys(batch["author"]))
        origin, is_known = np.full(len(batch), -1, np.int32), author >= 0
        if batch["repost_of"].null_count < len(batch):
            origin = self._network.numbers(id_keys(batch["repost_of"]))
            origin[origin == author] = -1
            self.reposts += int((self._is_viewer[author] & is_known & (origin >= 0)).sum())
        self._check_numbers(batch)
        self.has_counts |= batch["reposts"].null_count < len(batch)
        self._has_posted[author[is_known]] = True
        if not is_known.all():
            self._stranger = self._stranger or batch["author"][is_known.argmin()].as_py()
        self.read, self.kept = self.read + len(batch), self.kept + int(is_known.sum())
        self._on_read(self.read)
        columns = {
            "author": author,
            "post": id_keys(batch["post"]),
            "origin": origin,
            "reposts": batch["reposts"].fill_null(0),
        }
        columns |= {f"score{index}": batch[name] for index, name in enumerate(self._columns)}
        return pa.record_batch(columns | {"time": batch["time"].view(pa.int64())}).filter(is_known)

    def _check_numbers(self, batch: pa.RecordBatch) -> None:
        for name in ("reposts", *self._columns):
            is_bad = pc.is_inf(batch[name])
            is_bad = pc.or_(is_bad, pc.less(batch[name], 0)) if name == "reposts" else is_bad
            for post in batch.filter(is_bad)[:1].to_pylist() if is_bad.true_count else ():
                raise FeedskewError(
                    f"A post by {post['author'][:60]!r} has {post[name]:g} in {name}. Correct "
                    "that cell or empty it."
                )

    def _without_repeats(self, posts: pa.Table) -> pa.Table:
        """Archives overlap. Of rows with one time, author and id, the last in order is kept."""
        times, author, post = (np.asarray(posts[name]) for name in ("time", "author", "post"))
        is_repeat = (post[:-1] == post[1:]) & (post[1:] != NO_ID)
        if not is_repeat.any():
            return posts
        is_repeat &= (times[:-1] == times[1:]) & (author[:-1] == author[1:])
        self.repeated += int(is_repeat.sum())
        return posts.filter(np.append(~is_repeat, True))

    def _stretch(self, held: list[tuple[date, int, pa.Table]]) -> Stretch:
        days, end_ms, tables = zip(*held, strict=True)
        table = pa.concat_tables(tables)
        author, origin, reposts, *scores, times = map(np.array, table.drop_columns("post").columns)
        columns = dict(zip(self._columns, scores, strict=True))
        posts = Posts(times, author, reposts if self.has_counts else None, columns)
        starts = starts_of(np.array([*map(len, tables)]))
        return Stretch(days, np.array(end_ms), starts, posts, origin)


def _with_ties_settled(posts: pa.Table) -> pa.Table:
    """One day's posts by time, author and then every other column, however they came."""
    times = np.asarray(posts["time"])
    key = (times - times[0]) << 32 | np.asarray(posts["author"])
    order = key.argsort()
    is_tied = np.append(np.diff(key[order]) == 0, False)
    tied = np.flatnonzero(is_tied | np.roll(is_tied, 1))
    names = ["time", *posts.column_names[:-1]]
    settled = pc.sort_indices(posts.take(order[tied]), [(name, "ascending") for name in names])
    order[tied] = order[tied][settled]
    return posts.take(order)


def _by_day(
    batches: Iterable[pa.RecordBatch], zone: tzinfo
) -> Iterator[tuple[date, int, pa.Table]]:
    day, end_ms, parts = date.min, 0, list[pa.RecordBatch]()
    for batch in batches:
        while len(batch):
            if not parts:
                day, end_ms = _day_of(batch["time"][0].as_py(), zone)
            within = int(np.searchsorted(batch["time"], end_ms))
            parts.append(batch[:within])
            if len(batch := batch[within:]):
                yield day, end_ms, pa.Table.from_batches(parts)
                parts = []
    if parts:
        yield day, end_ms, pa.Table.from_batches(parts)


def _day_of(time_ms: int, zone: tzinfo) -> tuple[date, int]:
    """With its end. Where clocks go back across midnight, the first midnight counts."""
    day = datetime.fromtimestamp(time_ms // 1000, zone).date()
    while True:
        end_ms = 1000 * int(datetime.combine(day + timedelta(1), time(), zone).timestamp())
        if time_ms < end_ms:
            return day, end_ms
        day += timedelta(1)
