"""What the report is written from."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from dashboards.report import Heading
from monitors.study import Study
from offline.audit.days import DAY_MS
from offline.audit.samples import Group, share_measure
from offline.audit.settings import AuditSettings, Evidence, activity_of
from offline.audit.shards import Shards
from offline.output import Output

MAX_FEEDS_SHOWN = 10
SIGNIFICANT = 0.05
_NEARLY_ALL = 0.9

Row = dict[str, Any]


def shown_feeds(output: Output, baseline: str | None) -> list[str]:
    """The busiest feeds, and the baseline however small."""
    busiest = output.fetch(
        "SELECT feed FROM feeds ORDER BY feed IS DISTINCT FROM ?, impressions DESC, feed "
        f"LIMIT {MAX_FEEDS_SHOWN}",
        baseline,
    )
    return sorted(busiest["feed"].to_pylist())


@dataclass(frozen=True)
class Facts:
    output: Output
    evidence: Evidence
    settings: AuditSettings
    shards: Shards
    baseline: str | None
    depth: int

    @property
    def study(self) -> Study:
        return self.evidence.study

    @cached_property
    def traits(self) -> list[str]:
        return [trait for trait in self.study.traits if trait]

    @cached_property
    def feeds(self) -> dict[str, Row]:
        return {row["feed"]: row for row in self.rows("FROM feeds")}

    @cached_property
    def shown(self) -> list[str]:
        return shown_feeds(self.output, self.baseline)

    @property
    def has_follows(self) -> bool:
        return bool(len(self.study.follows))

    @property
    def has_posts(self) -> bool:
        return self.has_follows and self.evidence.posts is not None

    @property
    def period(self) -> str:
        windows = self.study.settings.windows
        return "day" if windows.window_ms == windows.step_ms == DAY_MS else "window"

    @cached_property
    def gini(self) -> str:
        """The Gini to lead with."""
        known = self.rows("FROM windows WHERE gini_follows IS NOT NULL LIMIT 1")
        return "gini_follows" if known else "gini"

    @property
    def ginis(self) -> list[str]:
        return [*dict.fromkeys([self.gini, "gini", "gini_at_depth"])]

    @property
    def accounts_were_all_seen(self) -> bool:
        accounts = None if self.study.settings.prevalence else self.study.accounts
        return bool(accounts and self.shards.intake.accounts_seen > _NEARLY_ALL * len(accounts))

    def rows(self, sql: str, *values: object) -> list[Row]:
        rows: list[Row] = self.output.fetch(sql, *values).to_pylist()
        return rows

    def prevalence(self, trait: str) -> float | None:
        return self.study.prevalence[self.study.traits.index(trait)]

    def share(self, trait: str) -> str:
        return share_measure(self.study, trait)

    def shares(self, trait: str) -> list[str]:
        return [self.share(trait), "impression_share", "illusion_share"]

    def headings(self, trait: str) -> Iterator[Heading]:
        """A heading for a trait's part of a section, if it is one of several."""
        if len(self.traits) > 1:
            yield Heading(trait)

    def with_activity(self) -> list[Group]:
        """The feeds shown, each followed by its activity baseline."""
        known = self.levels(None, "impressions")
        names = (name for feed in self.shown for name in (feed, activity_of(feed)))
        return [Group(name) for name in names if Group(name) in known]

    def levels(self, trait: str | None, measure: str) -> dict[Group, Row]:
        """With no trait, those of a measure that needs none."""
        rows = self._levels[trait or self.study.traits[0], measure]
        return {Group(row["feed"], row["segment"]): row for row in rows}

    def comparisons(self, trait: str | None, measure: str, kind: str) -> list[Row]:
        """`kind` is `feeds`, `activity` or `segments`."""
        return self._comparisons[trait or self.study.traits[0], measure, kind]

    @cached_property
    def _levels(self) -> dict[tuple[str | None, str], list[Row]]:
        levels = defaultdict(list)
        for row in self.rows("FROM levels"):
            levels[row["trait"], row["measure"]].append(row)
        return levels

    @cached_property
    def _comparisons(self) -> dict[tuple[str | None, str, str], list[Row]]:
        comparisons = defaultdict(list)
        for row in self.rows("FROM comparisons"):
            kind = "feeds" if row["feed_b"] in self.feeds else "activity"
            kind = kind if row["segment_a"] is None else "segments"
            comparisons[row["trait"], row["measure"], kind].append(row)
        return comparisons


def differs(comparison: Row) -> bool:
    return comparison["p_adjusted"] is not None and comparison["p_adjusted"] < SIGNIFICANT
