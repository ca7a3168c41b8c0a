"""The compose stack as plain processes, without Grafana: Kafka, workers, a source, Prometheus."""

import argparse
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from deploy.local_kafka import KafkaUnavailableError, LocalKafka
from deploy.prepare import FEEDSKEW, prepare

# Debian's build has other defaults for both.
_PROMETHEUS = ["prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=data"]


def run(folder: Path, options: argparse.Namespace) -> None:
    prometheus = f"127.0.0.1:{options.prometheus_port}"
    workers = [f"127.0.0.1:{port}" for port in options.worker_ports]
    prepare(folder, f"http://{prometheus}", workers)
    with ExitStack() as running:
        kafka = running.enter_context(LocalKafka(folder / "kafka", options.kafka_port))

        def start(*command: str) -> subprocess.Popen[bytes]:
            process = running.enter_context(subprocess.Popen(command, cwd=folder))
            running.callback(process.terminate)
            return process

        shared = ["--config", "feedskew.toml", "--kafka", kafka.address]
        services = [
            kafka.process,
            *(start(*FEEDSKEW, "worker", *shared, "--listen", address) for address in workers),
            start(*_PROMETHEUS, f"--web.listen-address={prometheus}", "--log.level=warn"),
        ]
        source = start(*FEEDSKEW, "replay", "impressions.parquet", *shared)
        pages = " or ".join(f"http://{address}/" for address in workers)
        print(f"Prometheus: http://{prometheus}/alerts\nThe live page: {pages}", flush=True)
        while not source.poll() and all(service.poll() is None for service in services):
            time.sleep(0.5)
        sys.exit("A part of the stack has stopped; its message is above.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kafka-port", type=int, default=9092)
    parser.add_argument("--prometheus-port", type=int, default=9090)
    parser.add_argument("--worker-ports", type=int, nargs="+", default=[9753, 9754])
    options = parser.parse_args()
    if not shutil.which("prometheus"):
        sys.exit("The stack needs prometheus on the PATH.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with suppress(KeyboardInterrupt), tempfile.TemporaryDirectory() as folder:
            run(Path(folder), options)
    except KafkaUnavailableError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
