"""What the user asked to measure, from the command line or from Python."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cached_property
from zoneinfo import ZoneInfo

import pyarrow as pa

from monitors.accounts import Accounts
from monitors.drift.settings import DriftSettings
from monitors.errors import FeedskewError
from monitors.settings import Settings
from monitors.study import Study
from monitors.traits import Trait
from monitors.windows import Windows
from replay.readers.files import Table
from replay.readers.layout import Layout
from replay.readers.source import checked_renames
from replay.readers.tables import (
    read_accounts,
    read_follow_keys,
    read_follower_counts,
    read_follows,
    read_posts,
)


@dataclass(frozen=True, kw_only=True)
class Plan:
    trait: str | Sequence[str] = ()
    accounts: Table | None = None
    prevalence: float | Sequence[float] = ()
    follows: Table | None = None
    posts: Table | None = None
    window: str | timedelta = "24h"
    step: str | timedelta = "1h"
    grace: str | timedelta = "5m"
    credit: str = "via"
    unlisted: str = "unlabelled"
    keep_promoted: bool = False
    baseline: str | None = None
    false_alarms: float = 1.0
    min_effect: Mapping[str, float] = field(default_factory=dict)
    min_viewers: int = 10
    columns: Mapping[str, str] = field(default_factory=dict)
    feed: str | Sequence[str] = ()
    viewer_table: Table | None = None
    timezone: str = "UTC"

    @cached_property
    def settings(self) -> Settings:
        traits = [self.trait] if isinstance(self.trait, str) else self.trait
        shares = [self.prevalence] if isinstance(self.prevalence, int | float) else self.prevalence
        return Settings(
            Windows.parse(self.window, self.step, self.grace),
            tuple(map(Trait.parse, traits)),
            tuple(map(float, shares)),
            self.credit,
            self.unlisted,
            self.keep_promoted,
        )

    @cached_property
    def drift(self) -> DriftSettings:
        return DriftSettings(self.baseline, self.false_alarms, self.min_effect, self.min_viewers)

    @cached_property
    def renames(self) -> Mapping[str, str]:
        return checked_renames(self.columns)

    def layout(self, by: Sequence[str] = ()) -> Layout:
        feed = self.feed.split(",") if isinstance(self.feed, str) else self.feed
        return Layout(self.renames, [part for part in feed if part], self.viewer_table, by)

    def viewer_columns(self, names: Sequence[str]) -> pa.Table:
        """`viewer` and those of the named columns that the viewer table has, one row a viewer."""
        if self.viewer_table is None:
            return pa.table({"viewer": pa.array([], pa.string())})
        return Layout(self.renames, names, self.viewer_table, ["viewer"]).viewers

    def notes(self) -> list[str]:
        """Sentences on how the input so far was read."""
        return []

    def load_accounts(self) -> Accounts | None:
        if self.accounts is None or not self.settings.traits:
            return None
        return read_accounts(self.accounts, self.settings, self.renames)

    def follow_batches(self) -> Iterator[pa.RecordBatch]:
        return read_follows(self.follows, self.renames)

    def post_batches(self, scores: Sequence[str] = ()) -> Iterator[pa.RecordBatch]:
        return read_posts(self.posts, self.renames, scores)

    def follower_count_batches(self) -> Iterator[pa.RecordBatch]:
        return read_follower_counts(self.accounts, self.renames)

    @cached_property
    def zone(self) -> ZoneInfo:
        try:
            return ZoneInfo(self.timezone)
        except (KeyError, ValueError, OSError):
            raise FeedskewError(
                f"{self.timezone!r} is not a time zone. Name one as in Europe/Paris."
            ) from None

    def study(self) -> Study:
        accounts = self.load_accounts()
        follows = None if self.follows is None else read_follow_keys(self.follows, self.renames)
        return Study(self.settings, accounts, follows)
