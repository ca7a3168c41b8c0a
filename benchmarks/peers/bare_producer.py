"""Bare kafka-python. Arguments: broker, topic, and a pickled list of (partition, key, value)."""

import pickle
import sys
from pathlib import Path

from kafka import KafkaProducer

from benchmarks.stopwatch import Stopwatch


def main(broker: str, topic: str, path: str) -> None:
    records = pickle.loads(Path(path).read_bytes())
    producer = KafkaProducer(
        bootstrap_servers=broker, batch_size=512 << 10, linger_ms=10, metrics_enabled=False
    )
    producer.partitions_for(topic)
    watch = Stopwatch()
    for partition, key, value in records:
        producer.send(topic, value, key, partition=partition)
    producer.flush()
    print(*watch.read())
    producer.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
