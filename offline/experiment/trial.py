"""Every ranker, length and trait on one batch of sessions."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from monitors.arrays import Floats, Ints
from monitors.follows import FOLLOWED_LABELLED, FOLLOWED_POSITIVE
from monitors.measures import ratio
from monitors.sums import Sums
from offline.experiment.design import ALL, Design, length_text
from offline.experiment.measuring import MEASURES, Gauge
from offline.experiment.traits import Traits
from offline.experiment.viewer_means import ViewerMeans
from replay.feeds.archive import SessionBuilder
from replay.feeds.network import Network
from replay.feeds.tables import impression_batch
from replay.rankers.base import Ranker
from replay.rankers.batches import Exposure, Feeds, Sessions
from replay.rankers.lineup import ranked
from replay.rankers.utility import dcg, ndcg


class Cell(NamedTuple):
    """What is measured in one go. Without a `trait`, that is all of them."""

    ranker: str
    depth: int
    trait: int | None = None


WHOLE = Cell("", ALL)
"""A feed that is read to its end shows the same posts under every ranker."""


@dataclass
class Outcome:
    sums: dict[Cell, Sums] = field(default_factory=dict)
    """Their feeds are the days of the stretch, by number."""
    impressions: list[pa.RecordBatch] = field(default_factory=list)


@dataclass(frozen=True)
class _Batch:
    sessions: Sessions
    days: pa.DictionaryArray
    gains: Floats
    ideal: Mapping[int, Floats]
    outcome: Outcome


class Trial:
    """Threads can run batches side by side. The viewers' means gather here."""

    def __init__(
        self,
        design: Design,
        rankers: Mapping[str, Ranker],
        compared: Sequence[str],
        network: Network,
        traits: Traits,
        builder: SessionBuilder,
    ) -> None:
        """`rankers` has those `compared`, and the base."""
        self.design, self.rankers, self.compared, self.traits = design, rankers, compared, traits
        self._network, self._viewer_index = network, builder.viewer_index
        viewers, count = len(builder.viewers), len(traits.labellings)
        self._gauges = {
            only: Gauge(network, builder.viewer_index, traits, only)
            for only in (None, *range(count * any(rankers[name].uses_trait for name in compared)))
        }
        cells = [Cell(name, depth) for name in compared for depth in design.depths]
        self._means = {
            cell: ViewerMeans(MEASURES, viewers, count) for cell in {*map(_measured, cells)}
        }
        self._ndcg = {
            cell: ViewerMeans(["ndcg"], viewers, count if rankers[cell.ranker].uses_trait else 1)
            for cell in cells
        }

    def viewer_means(self, ranker: str, depth: int, trait: int) -> dict[str, Floats]:
        """By measure, then viewer."""
        cell, uses_trait = Cell(ranker, depth), self.rankers[ranker].uses_trait
        means = self._means[_measured(cell)].of(trait)
        blocal = means["author_share"] - (self.traits.study.prevalence[trait] or 0)
        return means | self._ndcg[cell].of(trait if uses_trait else 0) | {"blocal": blocal}

    def feed_cells(self) -> list[Cell]:
        """One for each distinct feed."""
        every: list[int | None] = [*range(len(self.traits.labellings))]
        return [
            cell._replace(trait=trait)
            for cell in self._ndcg
            for trait in (every if self.rankers[cell.ranker].uses_trait else [None])
        ]

    def feed_name(self, cell: Cell) -> str:
        """The ranker, and whatever else it takes to tell its feeds apart."""
        parts = [cell.ranker] + [length_text(cell.depth)] * (len(self.design.depths) > 1)
        if cell.trait is not None and len(self.traits.labellings) > 1:
            parts.append(self.traits.labellings[cell.trait].column)
        return "/".join(parts)

    def run(
        self, sessions: Sessions, day: Ints, learned: Mapping[str, Floats], keep_feeds: bool
    ) -> Outcome:
        """`day` is by session. `learned` has the scores of the rankers that learn."""
        base, depths = self.design.base, self.design.depths

        def scores(name: str) -> Floats:
            return learned[name] if name in learned else self.rankers[name].score(sessions)

        gains = scores(base)
        best = self.rankers[base].pick(sessions, gains, depths[-1])
        days = pa.DictionaryArray.from_arrays(day, [*map(str, range(day[-1] + 1))])
        ideal = {depth: dcg(best.between(0, depth), gains) for depth in depths}
        batch = _Batch(sessions, days, gains, ideal, Outcome())
        if ALL in depths:
            self._measure(batch, WHOLE, sessions.whole_feeds(), [ALL])
        for name in self.compared:
            if self.rankers[name].uses_trait:
                made = self._by_trait(name, batch, scores(name))
            elif name == base:
                made = self._once(name, batch, best)
            else:
                feeds = self.rankers[name].pick(sessions, scores(name), depths[-1])
                made = self._once(name, batch, feeds)
            for cell, shown, feeds in made:
                utility = {"ndcg": ndcg(feeds, shown.gains, ideal[cell.depth])[:, None]}
                viewer = self._viewer_index[sessions.viewer]
                self._ndcg[Cell(name, cell.depth)].add(viewer, cell.trait or 0, utility)
                if keep_feeds:
                    feed, ids = self.feed_name(cell), self._network.ids
                    page = impression_batch(feed, ids, shown.sessions, feeds)
                    batch.outcome.impressions.append(page)
        return batch.outcome

    def _once(self, name: str, batch: _Batch, feeds: Feeds) -> Iterator[tuple[Cell, _Batch, Feeds]]:
        """One order serves every length and trait."""
        depths = self.design.depths
        self._measure(batch, Cell(name, ALL), feeds, [own for own in depths if own != ALL])
        for depth in depths:
            yield Cell(name, depth), batch, feeds.between(0, depth)

    def _by_trait(
        self, name: str, batch: _Batch, scores: Floats
    ) -> Iterator[tuple[Cell, _Batch, Feeds]]:
        # Sorted here, the candidates need not be sorted again for each trait and length.
        order = ranked(batch.sessions, scores)
        sessions, scores = replace(batch.sessions, post=batch.sessions.post[order]), scores[order]
        batch = replace(batch, sessions=sessions, gains=batch.gains[order])
        for trait, labelling in enumerate(self.traits.labellings):
            exposure = Exposure.fresh(labelling.labels, self._targets(sessions, trait))
            for depth in self.design.depths:
                feeds = self.rankers[name].pick(sessions, scores, depth, exposure)
                if depth != ALL:
                    self._measure(batch, Cell(name, depth, trait), feeds, [depth])
                yield Cell(name, depth, trait), batch, feeds

    def _targets(self, sessions: Sessions, trait: int) -> Floats:
        study = self.traits.study
        if self.design.target == "prevalence":
            return np.full(len(sessions), study.prevalence[trait])
        followers = study.follows.numbers(self._network.keys[sessions.viewer])
        totals = study.follows.totals[followers, trait]
        return ratio(totals[:, FOLLOWED_POSITIVE], totals[:, FOLLOWED_LABELLED])

    def _measure(self, batch: _Batch, cell: Cell, feeds: Feeds, depths: Sequence[int]) -> None:
        """The viewer reads on, and is measured at each depth."""
        gauge = self._gauges[cell.trait]
        engine = gauge.new_engine()
        for read, depth in zip([0, *depths], depths, strict=False):
            gauge.show(engine, batch.sessions, batch.days, feeds.between(read, depth))
            means = self._means[Cell(cell.ranker, depth)]
            batch.outcome.sums[cell._replace(depth=depth)] = gauge.read(engine, means)


def _measured(cell: Cell) -> Cell:
    return WHOLE if cell.depth == ALL else cell
