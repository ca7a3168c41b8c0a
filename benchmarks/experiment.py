"""The budgets of `feedskew experiment` and of the serving path.

python -m benchmarks.experiment [serving] [ranking] [archive] [--scale 0.1] [--out DIR] [-- OPTIONS]

OPTIONS are those of `feedskew experiment`, in place of `GRID`.
"""

import argparse
import statistics
import sys
import tempfile
import time
import timeit
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.commands import Command
from feedskew.plan import Plan
from feedskew.serving import calibrated, minimize_rho
from monitors.arrays import Ints
from monitors.cores import THREADS
from replay.feeds.archive import SessionBuilder
from replay.feeds.archive_posts import PostArchive
from replay.feeds.graph import Graph, generate_graph
from replay.feeds.labels import draw_labels
from replay.feeds.network import Network
from replay.rankers.base import Ranker, Setup
from replay.rankers.batches import Exposure, Labels, Sessions
from replay.rankers.registry import UNTRAINED, make_ranker

VIEWERS, ACCOUNTS, FOLLOWS, POSTS, DAYS = 5_599, 4_000_000, 17_000_000, 80_000_000, 180
# Every length and prevalence, and the three rankers that rank once for the whole grid.
GRID = ("--rankers", "chronological,random,popularity", "--rho", "0,0.05,0.1")

_DAY_MS, _START_MS, _FIRST_ID = 86_400_000, 1_393_632_000_000, 10**9
_VIEWER_POSTS_A_DAY, _POSTS_AT_ONCE = 0.5, 2_000_000


def write_archive(folder: Path, scale: float, days: int = DAYS) -> list[str]:
    """Posts in no order, by authors of lognormal activity. Returns the options that read it.

    Accounts and viewers shrink with `scale`; a viewer's follows and candidates do not.
    """
    random, accounts = np.random.default_rng(0), int(ACCOUNTS * scale)
    graph = generate_graph(random, accounts, int(VIEWERS * scale), int(FOLLOWS * scale))
    ends = {"follower": graph.follower, "followed": graph.followed}
    follows = pa.table({name: _FIRST_ID + own.astype(np.int64) for name, own in ends.items()})
    pq.write_table(follows, folder / "follows.parquet")
    # Every account is listed, so that every post has to be sorted.
    pq.write_table(pa.table({"account": _FIRST_ID + np.arange(accounts)}), folder / "ids.parquet")
    activity = random.lognormal(size=accounts)
    activity[graph.core] = activity.sum() * _VIEWER_POSTS_A_DAY * DAYS / (POSTS * scale)
    total = int(POSTS * scale * days / DAYS)
    schema = pa.schema(dict.fromkeys(["time", "author", "post", "reposts", "repost_of"], "int64"))
    with pq.ParquetWriter(folder / "posts.parquet", schema, use_dictionary=False) as writer:
        for first in range(0, total, _POSTS_AT_ONCE):
            size = min(_POSTS_AT_ONCE, total - first)
            author = np.arange(accounts).repeat(random.multinomial(size, activity / activity.sum()))
            reposts = (graph.followers[author] * random.exponential(size=size)).astype(np.int64)
            columns = [
                _START_MS + 1000 * random.integers(days * _DAY_MS // 1000, size=size),
                _FIRST_ID + author,
                10**17 + first + np.arange(size),
                reposts,
                _repost_origins(graph, author, random),
            ]
            writer.write_table(pa.table(columns, schema=schema))
    files = {"--posts": "posts", "--follows": "follows", "--accounts": "ids"}
    return [f"{option}={folder / name}.parquet" for option, name in files.items()]


def _repost_origins(graph: Graph, author: Ints, random: np.random.Generator) -> pa.Array:
    """Half of a viewer's posts repost an account that they follow, drawn evenly."""
    follows, origin = np.diff(graph.starts)[author], np.zeros(len(author), np.int64)
    rows = np.flatnonzero(follows)[::2]
    origin[rows] = graph.followed[graph.starts[author[rows]] + random.integers(follows[rows])]
    origin[rows] += _FIRST_ID
    return pa.array(origin, mask=origin == 0)


def archive(scale: float, options: list[str], out: Path | None) -> None:
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        tables = write_archive(Path(folder), scale)
        print(
            f"Generated {int(VIEWERS * scale):,} viewers, {int(FOLLOWS * scale):,} follows and "
            f"{int(POSTS * scale):,} posts in {time.perf_counter() - started:.0f} s",
            flush=True,
        )
        cost = Command("experiment", *tables, *options, "--out", out or folder).finished()
        print(
            f"experiment {' '.join(options)}: {cost.seconds:.1f} s, "
            f"{cost.peak_bytes / 2**30:.2f} GiB at most (budget 8 GiB)"
        )


def ranking(length: int = 100) -> None:
    """Building sessions, scoring and picking, from sorted posts. Measuring is not included."""
    with tempfile.TemporaryDirectory() as folder:
        write_archive(Path(folder), scale=0.1, days=60)
        plan = Plan(posts=f"{folder}/posts.parquet", follows=f"{folder}/follows.parquet")
        network = Network(plan.follow_batches())
        stretches = [*PostArchive(plan.post_batches(), network).stretches(UTC)]
    labels = draw_labels(len(network), 0.1, np.random.default_rng(0))
    builder = SessionBuilder(network.graph, every_day=True)
    for name in UNTRAINED:
        rank = partial(_rank, make_ranker(name, Setup(network.followers)), length, labels)
        rank(next(builder.batches(stretches[0])))
        started, cpu_started = time.perf_counter(), time.process_time()
        with ThreadPoolExecutor(THREADS) as pool:
            batches = (batch for stretch in stretches for batch in builder.batches(stretch))
            millions = sum(pool.map(rank, batches)) / 1e6
        print(
            f"{name:14} {millions / (time.perf_counter() - started):5.1f} million candidates/s "
            f"(budget 10), {millions / (time.process_time() - cpu_started):5.1f} a CPU-second, "
            f"for feeds of {length}"
        )


def _rank(ranker: Ranker, length: int, labels: Labels, sessions: Sessions) -> int:
    exposure = Exposure.fresh(labels, np.full(len(sessions), 0.1))
    ranker.pick(sessions, ranker.score(sessions), length, exposure)
    return len(sessions.post)


def serving(size: int = 1000) -> None:
    """From Python lists, with text ids. The median of 300 calls, after the first."""
    random = np.random.default_rng(0)
    author = random.zipf(1.3, size) % 400
    counts = np.floor(random.lognormal(5, 2, 400))
    followers, authors = counts[author].tolist(), [f"user{own}" for own in author]
    labels = (counts * random.lognormal(size=400) > 1000)[author].tolist()
    scores = np.log1p(counts[author] * random.exponential(size=size)).tolist()
    calls: dict[str, Callable[[], object]] = {
        f"calibrated, length {length}": partial(
            calibrated, scores, labels, 0.1, length=length, authors=authors
        )
        for length in (30, 100, 500, None)
    } | {
        f"minimize_rho, length {length}": partial(minimize_rho, followers, labels, length=length)
        for length in (30, 100, 500)
    }
    for name, call in calls.items():
        call()
        seconds = statistics.median(timeit.repeat(call, number=1, repeat=300))
        print(f"{name:26} {seconds * 1000:.2f} ms for {size:,} candidates (budget 1 ms)")


def main() -> None:
    split = [*sys.argv, "--"].index("--")
    own, options = sys.argv[1:split], sys.argv[split + 1 :]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["serving", "ranking", "archive"])
    parser.add_argument("--scale", type=float, default=1.0, help="of the archive")
    parser.add_argument("--out", type=Path, help="keeps the experiment's results")
    asked = parser.parse_args(own)
    parts: dict[str, Callable[[], None]] = {"serving": serving, "ranking": ranking}
    parts["archive"] = partial(archive, asked.scale, options or [*GRID], asked.out)
    for name in asked.parts:
        parts[name]()


if __name__ == "__main__":
    main()
