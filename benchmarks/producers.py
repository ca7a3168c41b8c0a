"""The producer class and the relay, against bare kafka-python sending the same bytes.

Run it alone on the machine: `python -m benchmarks.producers`.
"""

import argparse
import asyncio
import gc
import statistics
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from kafka import KafkaAdminClient

from benchmarks.workload import START_MS
from deploy.local_kafka import LocalKafka
from feedskew.producer import Producer
from streams.cluster import Cluster
from streams.live import prepare_live
from streams.relay.sorting import RELAYED, Sorter
from streams.relay.transfer import Relay
from streams.sender import open_producer
from streams.topics import DEFAULT_PARTITIONS, IMPRESSIONS

Json = dict[str, Any]
Records = list[tuple[bytes, bytes]]

COLUMNS = {
    "time": "ts",
    "viewer": "user.id",
    "feed": "request.surface",
    "author": "results[].author.id",
    "post": "results[].id",
}


class Cost(NamedTuple):
    wall_s: float
    cpu_s: float


def timed(work: Callable[[], object]) -> Cost:
    gc.collect()
    wall, cpu = time.perf_counter(), time.process_time()
    work()
    return Cost(time.perf_counter() - wall, time.process_time() - cpu)


def pages(count: int, size: int) -> Iterator[Json]:
    for page in range(count):
        posts = range(page * size, (page + 1) * size)
        yield {
            "time": START_MS + page,
            "viewer": str(10**18 + page * 7919 % 100_000),
            "feed": "ranked",
            "items": [
                {"author": str(10**18 + n % 999_983), "post": str(10**18 + n)} for n in posts
            ],
        }


def as_the_platform_logs(page: Json) -> Json:
    """Nested, and with fields that the relay leaves behind."""
    return {
        "ts": page["time"],
        "user": {"id": page["viewer"], "country": "DE"},
        "request": {"surface": page["feed"], "took_ms": 41},
        "results": [
            {"id": item["post"], "author": {"id": item["author"]}, "score": 0.731}
            for item in page["items"]
        ],
    }


def send_bare(cluster: Cluster, topic: str, records: Records) -> Cost:
    """With the batching that feedskew uses, which is faster than the client's default."""
    with closing(open_producer(cluster)) as producer:
        producer.partitions_for(topic)

        def send() -> None:
            for key, value in records:
                producer.send(topic, value, key)
            producer.flush()

        return timed(send)


def send_pages(cluster: Cluster, served: list[Json]) -> Cost:
    with Producer(cluster.kafka, cluster.pipeline, buffer_mb=4000) as producer:
        producer.log("warm-up", [])
        producer.flush(60)

        def send() -> None:
            for page in served:
                producer.log(page["viewer"], page["items"], page["feed"], page["time"])
            producer.flush(600)

        cost = timed(send)
        if producer.counts.sent != len(served) + 1:
            raise RuntimeError(f"Pages were lost: {producer.counts}")
        return cost


def relay(cluster: Cluster, topic: str, count: int) -> Cost:
    """From connecting to the last commit."""
    running = Relay(cluster, DEFAULT_PARTITIONS, topic, Sorter(COLUMNS), from_latest=False)
    cost = timed(lambda: asyncio.run(running.run(DEFAULT_PARTITIONS, True, lambda: False)))
    if running.outcomes != {RELAYED: count}:
        raise RuntimeError(f"Records were lost: {running.outcomes}")
    return cost


def compare(address: str, count: int, size: int, runs: int) -> None:
    def pipeline() -> Cluster:
        prepare_live(cluster := Cluster(address, f"bench-{uuid.uuid4().hex[:8]}"), None)
        return cluster

    served, encode = [*pages(count, size)], msgspec.json.encode
    records = [(page["viewer"].encode(), encode(page)) for page in served]
    logged = [(page["viewer"].encode(), encode(as_the_platform_logs(page))) for page in served]
    source = f"served-{uuid.uuid4().hex[:8]}"
    with closing(KafkaAdminClient(bootstrap_servers=address)) as admin:
        admin.create_topics({source: {"num_partitions": DEFAULT_PARTITIONS}})
        admin.wait_for_topics([source], 30_000)
    send_bare(Cluster(address), source, logged)
    gc.freeze()
    costs: dict[str, list[Cost]] = {"kafka-python": [], "Producer": [], "relay": []}
    for _ in range(runs):
        bare = pipeline()
        costs["kafka-python"].append(send_bare(bare, bare.topic(IMPRESSIONS), records))
        costs["Producer"].append(send_pages(pipeline(), served))
        costs["relay"].append(relay(pipeline(), source, count))
    medians = {
        name: Cost(*map(statistics.median, zip(*of, strict=True))) for name, of in costs.items()
    }
    base = medians["kafka-python"]
    for name, cost in medians.items():
        print(
            f"| {size} | {name} | {count / cost.wall_s:,.0f} | {base.wall_s / cost.wall_s:.0%} "
            f"| {cost.cpu_s / count * 1e6:.1f} | {base.cpu_s / cost.cpu_s:.0%} |",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=200_000)
    parser.add_argument("--runs", type=int, default=3, help="the median is shown")
    parser.add_argument("--kafka", help="HOST:PORT of a broker to use, in place of a new one")
    options = parser.parse_args()
    print(
        "| Items in a page | Sender | Records a second | Of bare | CPU µs each | Of bare, by CPU |"
    )
    print("|---|---|---|---|---|---|")
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        address = options.kafka or stack.enter_context(LocalKafka(folder)).address
        for size in (1, 30):
            compare(address, options.records, size, options.runs)


if __name__ == "__main__":
    main()
