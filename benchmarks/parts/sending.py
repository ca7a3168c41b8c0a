"""`replay` in JSON, beside bare kafka-python sending the same records."""

import pickle
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

from kafka import KafkaConsumer, TopicPartition

from benchmarks import tables, topics
from benchmarks.bench import Bench
from benchmarks.commands import Command, Cost
from benchmarks.tables import Result
from benchmarks.workload import Workload
from streams.topics import IMPRESSIONS

# Either makes a few hundred thousand records.
_SHARES = {"pages": 0.5, "json": 0.025}


def json_replay(bench: Bench) -> Iterator[str]:
    for wire, share in _SHARES.items():
        load = bench.usual.share(share)
        results = bench.alternate(
            {
                "`replay`": partial(replay, bench, load, wire),
                "bare kafka-python": partial(_bare, bench, load, wire),
            }
        )
        yield from tables.rates(f"`--wire {wire}`", results)
        ours, bare = results.values()
        what = f"`replay --wire {wire}`: rate against bare kafka-python"
        bench.verdicts.append(tables.at_least(what, ours.rate / bare.rate, 0.8))


def replay(bench: Bench, load: Workload, wire: str) -> Result:
    startup = whole_replay(bench, bench.file(bench.tiny), wire)
    return Result(load.impressions, whole_replay(bench, bench.file(load), wire).after(startup))


def whole_replay(bench: Bench, path: Path, wire: str = "arrow") -> Cost:
    with topics.temporary(bench) as cluster:
        return Command("replay", path, "--wire", wire, *topics.options(cluster)).finished()


def _bare(bench: Bench, load: Workload, wire: str) -> Result:
    """It is given the records ready made, with their partitions."""
    batches = topics.records(bench.file(load), wire)
    records = [tuple(record) for batch, _ in batches for record in batch]
    (path := bench.folder / "records.pickle").write_bytes(pickle.dumps(records))
    with topics.temporary(bench) as cluster:
        topics.create(cluster)
        topic = cluster.topic(IMPRESSIONS)
        cost = bench.self_timed("peers.bare_producer", cluster.kafka, topic, path)
        with closing(KafkaConsumer(bootstrap_servers=cluster.kafka)) as consumer:
            logs = [TopicPartition(topic, number) for number in range(topics.PARTITIONS)]
            if sum(consumer.end_offsets(logs).values()) != len(records):
                raise RuntimeError("Bare kafka-python did not deliver every record.")
    path.unlink()
    return Result(load.impressions, cost)
