"""Pipelines on the benchmark's broker: filled once, and read by every run of every system."""

import subprocess
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from kafka import KafkaAdminClient

from benchmarks.bench import Bench
from benchmarks.commands import Command
from benchmarks.workload import Workload
from feedskew.plan import Plan
from replay.readers.history import History
from streams.cluster import Cluster, patiently
from streams.pipeline import open_pipeline
from streams.topics import IMPRESSIONS
from streams.wire.control import Mark
from streams.wire.encode import WIRES, Outgoing

PARTITIONS = 4


def options(cluster: Cluster) -> list[str]:
    return ["--kafka", cluster.kafka, "--pipeline", cluster.pipeline]


def filled(bench: Bench, load: Workload, wire: str) -> Cluster:
    """A pipeline that has had a replay, and that no worker has read."""
    cluster = Cluster(bench.kafka, f"{wire}-{load.name}")

    def fill(receipt: Path) -> None:
        delete_topics(cluster)
        if wire == "arrow":
            Command("replay", bench.file(load), *options(cluster)).finished()
        else:
            _fill_with_kcat(cluster, bench.file(load), wire)
        receipt.touch()

    bench.kept(f"{cluster.pipeline}.filled", fill)
    # A worker resumes from the ledger, so all but the impressions must go.
    delete_topics(cluster, but=cluster.topic(IMPRESSIONS))
    _delete_group(cluster)
    with open_pipeline(cluster, PARTITIONS) as pipeline:
        pipeline.ledger.claim("replay", PARTITIONS)
    return cluster


@contextmanager
def temporary(bench: Bench) -> Iterator[Cluster]:
    cluster = Cluster(bench.kafka, uuid.uuid4().hex)
    try:
        yield cluster
    finally:
        delete_topics(cluster)


def create(cluster: Cluster) -> None:
    with open_pipeline(cluster, PARTITIONS):
        pass


def delete_topics(cluster: Cluster, but: str = "") -> None:
    def left() -> list[str]:
        return [n for n in admin.list_topics() if n.startswith(cluster.pipeline) and n != but]

    with closing(KafkaAdminClient(bootstrap_servers=cluster.kafka)) as admin:
        if names := left():
            admin.delete_topics(names)
        while left():
            time.sleep(0.05)


def records(path: Path, wire: str) -> Iterator[tuple[list[Outgoing], int]]:
    """The very records that `replay` sends, in batches, each with the time of its mark."""
    for part in History(path, Plan().layout()).in_order():
        yield [*WIRES[wire](part.batch, PARTITIONS)], part.settled_ms


def kcat_lines(batch: Iterable[Outgoing]) -> list[bytes]:
    """For each partition, its records as `kcat` takes them."""
    lines: list[list[bytes]] = [[] for _ in range(PARTITIONS)]
    for partition, key, value in batch:
        lines[partition].append(b"%b\t%b\n" % (key or b"", value))
    return [b"".join(its) for its in lines]


@contextmanager
def kcat(cluster: Cluster) -> Iterator[Callable[[Iterable[bytes]], None]]:
    """Sends each partition its lines, many times faster than kafka-python would."""
    command = ["kcat", "-P", "-K\t", "-b", cluster.kafka, "-t", cluster.topic(IMPRESSIONS)]
    command += ["-Xenable.idempotence=true", "-Xbatch.size=524288", "-Xlinger.ms=20"]

    def send(lines: Iterable[bytes]) -> None:
        for sender, its in zip(senders, lines, strict=True):
            assert sender.stdin
            sender.stdin.write(its)
            sender.stdin.flush()

    with ExitStack() as stack:
        senders = [
            stack.enter_context(subprocess.Popen([*command, f"-p{number}"], stdin=subprocess.PIPE))
            for number in range(PARTITIONS)
        ]
        yield send
    if any(sender.returncode for sender in senders):
        raise RuntimeError("kcat could not deliver every record.")


def _fill_with_kcat(cluster: Cluster, path: Path, wire: str) -> None:
    """Unlike a replay's, these marks have a key: Quix Streams keeps its state by key."""
    create(cluster)
    with kcat(cluster) as send:
        for batch, settled_ms in records(path, wire):
            send(
                b"%bmark\t%b\n" % (lines, Mark(settled_ms).encode()) for lines in kcat_lines(batch)
            )
        send([b"mark\t%b\n" % Mark(settled_ms, is_last=True).encode()] * PARTITIONS)


def _delete_group(cluster: Cluster) -> None:
    """A worker that was killed stays a member until its session ends, and would delay the next."""
    with closing(KafkaAdminClient(bootstrap_servers=cluster.kafka)) as admin:
        while "NonEmptyGroup" in str(patiently(lambda: admin.delete_groups([cluster.pipeline]))):
            time.sleep(0.5)
