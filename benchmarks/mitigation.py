"""Bias against utility for each mitigation, on a generated graph and on real ones.

python -m benchmarks.mitigation [--follows twitch/follows.csv] [--chart FILE.png] [--out FILE.csv]

Up to 400 viewers who follow at least 60 accounts each read one day's feed of 30 posts. Posts arrive
as in the simulator. A post's reposts are Poisson, around a tenth of its author's followers times a
lognormal appeal. Each figure is a mean over viewers and ten draws of the labels.
"""

import argparse
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from benchmarks.det_const_sort import DetConstSort
from benchmarks.mitigation_chart import draw
from feedskew.plan import Plan
from monitors.arrays import Floats
from monitors.cores import THREADS
from offline.experiment.design import Design
from offline.experiment.traits import Labelling, Traits
from offline.experiment.trial import Trial
from replay.feeds.archive import SessionBuilder
from replay.feeds.archive_posts import PostArchive
from replay.feeds.graph import Graph, generate_graph
from replay.feeds.labels import draw_labels, swap_to
from replay.feeds.network import Network
from replay.feeds.tables import follow_batches, numbered_ids
from replay.feeds.world import ACTIVITY
from replay.rankers.base import Ranker, Setup
from replay.rankers.batches import Exposure, Feeds, Sessions
from replay.rankers.calibrated import Calibrated
from replay.rankers.every_prefix import LEAST_TOLERANCE, calibrate_every_prefix
from replay.rankers.registry import make_ranker

LENGTH, LEAST_FOLLOWS, MOST_VIEWERS, DRAWS = 30, 60, 400, 10
PREVALENCES, RHOS = (0.05, 0.1, 0.5), (0, 0.05, 0.1, 0.2, 1)
TOLERANCES = (0.25, 0.5, 1, 1.5, 2.5, 4, 7, 12, 30)
CURVES = ((0.1, 0.1), (0.1, 1), (0.05, 0))
"""The prevalences and rhos at which every tolerance is run."""
_SHOWN = ("abs_blocal", "ndcg", "blocal", "impression_share", "authors")


class EveryPrefix(Calibrated):
    def pick(
        self, sessions: Sessions, scores: Floats, length: int, exposure: Exposure | None = None
    ) -> Feeds:
        assert exposure is not None
        return calibrate_every_prefix(sessions, scores, length, exposure, self.setup.tolerance)


class Bench:
    def __init__(self, network: Network, most_viewers: int = MOST_VIEWERS) -> None:
        self._network, graph = network, network.graph
        # Accounts are numbered by a hash of their ids, so the first few are a fair sample.
        viewers = np.flatnonzero(np.diff(graph.starts) >= LEAST_FOLLOWS)[:most_viewers]
        traced = np.isin(graph.follower, viewers)
        graph = Graph.of(len(network), graph.follower[traced], graph.followed[traced])
        archive = PostArchive([_posts_of_a_day(network)], network)
        self._builder = SessionBuilder(graph, every_day=True)
        (stretch,) = archive.stretches(UTC)
        self._batches = [*self._builder.batches(stretch)]

    def rankers(self, tolerances: Sequence[float] = ()) -> dict[str, Ranker]:
        setup = Setup(self._network.followers)
        names = ("popularity", "random", "minimize-rho", "calibrated")
        found = {name: make_ranker(name, setup) for name in names}
        found |= {"every-prefix": EveryPrefix(setup), "DetConstSort": DetConstSort(setup)}
        kinds = {"calibrated": Calibrated, "every-prefix": EveryPrefix}
        return found | {
            f"{name} {tolerance}": kind(replace(setup, tolerance=tolerance))
            for (name, kind), tolerance in product(kinds.items(), tolerances)
            if kind is Calibrated or tolerance >= LEAST_TOLERANCE
        }

    def measure(
        self, prevalence: float, rho: float, rankers: dict[str, Ranker]
    ) -> dict[str, dict[str, float]]:
        """By ranker, then measure."""
        network, draws = self._network, []
        for seed in range(DRAWS):
            random = np.random.default_rng(seed)
            labels = draw_labels(len(network), prevalence, random)
            swapped = swap_to(labels, network.followers, rho, random)
            draws.append(Labelling(f"draw{seed}", swapped.labels, swapped.rho))
        traits = Traits.of(network, Plan().settings, draws)
        trial = Trial(Design(lengths=[LENGTH]), rankers, [*rankers], network, traits, self._builder)
        for sessions in self._batches:
            trial.run(sessions, np.zeros(len(sessions), np.int64), {}, keep_feeds=False)
        found = {}
        for name in rankers:
            means = [trial.viewer_means(name, LENGTH, draw) for draw in range(DRAWS)]
            found[name] = {"rho": float(np.mean([own.rho for own in draws]))} | {
                measure: float(np.nanmean([own[measure] for own in means])) for measure in _SHOWN
            }
        return found


def generated_network() -> Network:
    graph = generate_graph(np.random.default_rng(0))
    ids = numbered_ids("", graph.accounts)
    unstated = pa.record_batch({"account": ids, "followers": pa.nulls(len(ids), pa.float64())})
    return Network(follow_batches(graph, ids), [unstated])


def _posts_of_a_day(network: Network) -> pa.RecordBatch:
    random, hours = np.random.default_rng(1), (len(network), 24)
    written = np.floor(random.lognormal(size=hours)) * (random.random(hours) < ACTIVITY)
    author = np.arange(len(network)).repeat(written.sum(axis=1).astype(int))
    reposts = random.poisson(network.followers[author] / 10 * random.lognormal(size=len(author)))
    columns = {
        "time": random.integers(86_400_000, size=len(author)),
        "author": network.ids.take(author),
        "reposts": reposts.astype(float),
    }
    absent = dict.fromkeys(["post", "repost_of"], pa.nulls(len(author), pa.string()))
    return pa.record_batch(columns | absent)


def grid(graph: str, network: Network) -> Iterator[dict[str, Any]]:
    bench, cells = Bench(network), [*product(PREVALENCES, RHOS)]

    def measure(cell: tuple[float, float]) -> dict[str, dict[str, float]]:
        return bench.measure(*cell, bench.rankers(TOLERANCES if cell in CURVES else ()))

    print(f"\n{graph}: abs_blocal / NDCG\n\n| p | rho | {' | '.join(bench.rankers())} |")
    with ThreadPoolExecutor(THREADS) as pool:
        for (prevalence, rho), found in zip(cells, pool.map(measure, cells), strict=True):
            shown = [
                "{abs_blocal:.3f} / {ndcg:.2f}".format(**found[own]) for own in bench.rankers()
            ]
            reached = found["random"]["rho"]
            print(f"| {prevalence:.2f} | {reached:z.2f} | {' | '.join(shown)} |", flush=True)
            for name, measures in found.items():
                key = {"graph": graph, "prevalence": prevalence, "rho_target": float(rho)}
                yield key | {"ranker": name} | measures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--follows", type=Path, action="append", default=[])
    parser.add_argument("--chart", type=Path, help="needs Chromium")
    parser.add_argument("--out", type=Path)
    asked = parser.parse_args()
    rows = [*grid("generated", generated_network())]
    for path in asked.follows:
        rows += grid(path.resolve().parent.name, Network(Plan(follows=path).follow_batches()))
    if asked.out:
        pyarrow.csv.write_csv(pa.Table.from_pylist(rows), asked.out)
    if asked.chart:
        draw(rows, CURVES, asked.chart)


if __name__ == "__main__":
    main()
