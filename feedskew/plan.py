"""What the user asked to measure, from the command line or from Python."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import timedelta
from functools import cached_property
from zoneinfo import ZoneInfo

import pyarrow as pa

from monitors.accounts import Accounts
from monitors.drift.settings import DriftSettings
from monitors.errors import FeedskewError
from monitors.follows import FOLLOWED_LABELLED, follow_keys
from monitors.settings import Settings
from monitors.study import Study
from monitors.traits import Trait
from monitors.windows import Windows
from replay.readers.ahead import read_ahead
from replay.readers.files import Table, open_table
from replay.readers.layout import REQUIRED, Layout
from replay.readers.reading import Reading
from replay.readers.source import checked_renames
from replay.readers.tables import read_accounts, read_follower_counts, read_follows, read_posts
from replay.readers.viewers import Viewers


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
    time_format: str | None = None
    ids: str = "id"
    viewer: str | None = None
    viewer_from: str | None = None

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

    @cached_property
    def reading(self) -> Reading:
        compared = (trait.column for trait in self.settings.traits if trait.operator != "=")
        return Reading(
            self.renames,
            self.zone,
            self.time_format,
            self.viewer,
            self.viewer_from,
            self.ids,
            self.credit,
            frozenset(compared),
        )

    def layout(self, by: Sequence[str] = ()) -> Layout:
        feed = self.feed.split(",") if isinstance(self.feed, str) else self.feed
        return Layout(self.reading, [part for part in feed if part], self.viewer_table, by)

    def viewer_columns(self, names: Sequence[str]) -> pa.Table:
        """`viewer` and those of the named columns that the viewer table has, one row a viewer."""
        if self.viewer_table is None:
            return pa.table({"viewer": pa.array([], pa.string())})
        return Viewers(self.viewer_table, names, self.reading).table

    def notes(self) -> list[str]:
        """Sentences on how the input so far was read."""
        return self.reading.notes.sentences()

    def load_accounts(self) -> Accounts | None:
        if self.accounts is None or not self.settings.traits:
            return None
        return read_accounts(self.accounts, self.settings, self.reading)

    def follow_batches(self) -> Iterator[pa.RecordBatch]:
        return read_follows(self.follows, self.reading)

    def post_batches(self, scores: Sequence[str] = ()) -> Iterator[pa.RecordBatch]:
        return read_posts(self.posts, self.reading, scores)

    def follower_count_batches(self) -> Iterator[pa.RecordBatch]:
        return read_follower_counts(self.accounts, self.reading)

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
        if self.follows is None:
            return Study(self.settings, accounts)
        study = Study(self.settings, accounts, read_ahead(map(follow_keys, self.follow_batches())))
        labelled = study.follows.totals[:, :, FOLLOWED_LABELLED]
        if self.reading.by_handle and accounts and not labelled.any():
            raise FeedskewError(
                "No followed account is in the accounts table. Under --ids handle, the follows "
                "must give handles too, in followed or in a column followed_handle."
            )
        return study

    def explained(self, mismatch: str, impressions: Table) -> str:
        """What `Intake.mismatch` says, and whether handles would match where ids do not."""
        if self.accounts is None or self.reading.by_handle:
            return mismatch
        by_handle = replace(self, ids="handle", follows=None, feed=(), viewer_table=None)
        with suppress(FeedskewError):
            study, layout = by_handle.study(), by_handle.layout()
            for source in open_table(impressions, "impressions", REQUIRED, layout.reading):
                for batch, _ in layout.read(source, ()):
                    if (listed := study.encode(batch).account) is not None and listed.any():
                        return f"{mismatch} The authors' handles do match: add --ids handle."
        return mismatch
