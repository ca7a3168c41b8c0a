"""Puts feeds through the engine."""

import copy

import numpy as np
import pyarrow as pa

from monitors.arrays import Floats
from monitors.engine import Engine
from monitors.ids import id_keys
from monitors.rows import Pages, Rows
from monitors.study import Study
from monitors.sums import Sums
from offline.experiment.traits import Traits
from offline.experiment.viewer_means import ViewerMeans
from replay.feeds.network import Network
from replay.rankers.batches import Feeds, Numbers, Sessions

MEASURES = (
    *("author_share", "impression_share", "abs_blocal", "illusion_share", "gini", "gini_follows"),
    *("network_blocal", "feed_effect", "authors"),
)
"""Those kept by viewer. `blocal` is `author_share` less the prevalence."""


class Gauge:
    """Measures under all traits at once, or under the one numbered `only`."""

    def __init__(
        self, network: Network, viewer_index: Numbers, traits: Traits, only: int | None = None
    ) -> None:
        self._network, self._viewer_index = network, viewer_index
        self._first_trait = only or 0
        self.study = traits.study if only is None else _narrowed(traits.study, only)
        own = traits.labellings if only is None else [traits.labellings[only]]
        self._labels = np.column_stack([labelling.labels for labelling in own]).view(np.uint8)

    def new_engine(self) -> Engine:
        return Engine(self.study, last_closed=0)

    def show(
        self, engine: Engine, sessions: Sessions, days: pa.DictionaryArray, feeds: Feeds
    ) -> None:
        """Each day goes in as a feed of one window, so many days cost no more calls than one."""
        network, rows = self._network, len(feeds.picks)
        filled = np.flatnonzero(feeds.sizes)
        viewer, author = sessions.viewer[filled], sessions.author[feeds.picks]
        edges = np.append(0, np.cumsum(feeds.sizes[filled]))
        ids, keys = network.ids.take(viewer), network.keys[viewer]
        impressions = Rows(
            Pages(edges, np.zeros(len(filled), np.int64), ids, keys, days.take(filled)),
            author_key=network.keys[author],
            account=None,
            labels=self._labels.take(author, axis=0) + np.uint8(1),
            followed=np.ones(rows, np.bool_),
            outcome=np.zeros(rows, np.uint8),
        )
        engine.add(impressions, np.ones(len(filled), np.int64))

    def read(self, engine: Engine, means: ViewerMeans) -> Sums:
        """Adds each session so far to `means`, and gives the sums by day. More can be shown."""
        table, traits = engine.viewers(), len(self.study.traits)
        names = table["viewer"].combine_chunks()[::traits]
        viewer = self._viewer_index[self._network.numbers(id_keys(names))]
        means.add(viewer, self._first_trait, _by_measure(table, self.study))
        (closed,) = engine.close(1, is_last=True)
        return closed.sums


def _by_measure(table: pa.Table, study: Study) -> dict[str, Floats]:
    def column(name: str) -> Floats:
        values: Floats = table[name].cast(pa.float64()).to_numpy()
        return values.reshape(-1, len(study.traits))

    as_given = ("author_share", "impression_share", "gini", "gini_follows", "authors")
    values = {name: column(name) for name in as_given}
    feed_effect = values["author_share"] - column("follow_share")
    return values | {
        "abs_blocal": abs(blocal := column("blocal")),
        "illusion_share": column("illusion"),
        "network_blocal": blocal - feed_effect,
        "feed_effect": feed_effect,
    }


def _narrowed(study: Study, trait: int) -> Study:
    """Under one of its traits, without reading the follows again."""
    narrow, only = copy.copy(study), slice(trait, trait + 1)
    narrow.traits, narrow.prevalence = study.traits[only], study.prevalence[only]
    narrow.follows = copy.copy(study.follows)
    narrow.follows.totals = np.ascontiguousarray(study.follows.totals[:, only])
    return narrow
