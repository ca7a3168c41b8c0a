"""One Apache Kafka broker in KRaft mode on loopback, from its Maven artifacts. Needs no Docker."""

import argparse
import base64
import hashlib
import shutil
import signal
import socket
import subprocess
import sys
import time
import uuid
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

_POM = Path(__file__).with_name("pom.xml")
_HOME = Path(__file__).parents[1] / ".kafka"
_JARS = _HOME / f"jars-{hashlib.sha256(_POM.read_bytes()).hexdigest()[:8]}"
_START_S = 90


class KafkaUnavailableError(Exception):
    pass


def missing_tools() -> list[str]:
    return [tool for tool in ["java"] + ["mvn"] * (not _JARS.exists()) if not shutil.which(tool)]


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


class LocalKafka:
    def __init__(
        self,
        folder: Path,
        port: int | None = None,
        properties: Mapping[str, str] | None = None,
        format_options: Sequence[str] = (),
    ) -> None:
        """`folder` keeps the data. Extra `listeners` are added to the plain one."""
        self._folder, self._format_options = folder.absolute(), format_options
        self._port = port or free_port()
        self.address, controller = f"127.0.0.1:{self._port}", f"127.0.0.1:{free_port()}"
        extra = dict(properties or {})
        listeners = [f"PLAINTEXT://{self.address}", f"CONTROLLER://{controller}"]
        self._properties = {
            "process.roles": "broker,controller",
            "node.id": "1",
            "listeners": ",".join(filter(None, [*listeners, extra.pop("listeners", None)])),
            "listener.security.protocol.map": (
                "CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SSL:SSL,SASL_SSL:SASL_SSL"
            ),
            "controller.listener.names": "CONTROLLER",
            "controller.quorum.voters": f"1@{controller}",
            "log.dirs": (self._folder / "data").as_posix(),
            "offsets.topic.replication.factor": "1",
            "offsets.topic.num.partitions": "2",
            "transaction.state.log.replication.factor": "1",
            "transaction.state.log.min.isr": "1",
            "transaction.state.log.num.partitions": "2",
            "group.initial.rebalance.delay.ms": "0",
            "auto.create.topics.enable": "false",
        } | extra

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> None:
        if missing := missing_tools():
            raise KafkaUnavailableError(f"Kafka needs Java 17 and Maven; missing: {missing}.")
        if self._is_listening():
            raise KafkaUnavailableError(f"{self.address} is taken. Choose another --port.")
        _fetch_jars()
        self._folder.mkdir(parents=True, exist_ok=True)
        config, log = self._folder / "server.properties", self._folder / "kafka.log"
        config.write_text("".join(f"{key}={value}\n" for key, value in self._properties.items()))
        java = ["java", "-Xmx1g", "-Dlog4j2.level=WARN", "-cp", str(_JARS / "*")]
        if not (self._folder / "data" / "meta.properties").exists():
            cluster = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
            storage = ["kafka.tools.StorageTool", "format", f"--cluster-id={cluster}"]
            _run([*java, *storage, "-c", str(config), *self._format_options])
        with log.open("a") as output:
            command = [*java, "kafka.Kafka", str(config)]
            self.process = subprocess.Popen(command, stdout=output, stderr=output)
        deadline = time.monotonic() + _START_S
        while not self._is_listening():
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.process.kill()
                raise KafkaUnavailableError(f"Kafka did not start. See {log}.")
            time.sleep(0.1)

    def stop(self) -> None:
        self.process.terminate()
        try:
            self.process.wait(30)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()

    def _is_listening(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self._port)) == 0


def _fetch_jars() -> None:
    if not _JARS.exists():
        print("Fetching Kafka with Maven (43 MB, once).", file=sys.stderr)
        draft = _JARS.with_suffix(f".{uuid.uuid4().hex}")
        goal = ["dependency:copy-dependencies", f"-DoutputDirectory={draft}"]
        _run(["mvn", "--batch-mode", "--quiet", "--file", str(_POM), *goal])
        with suppress(OSError):  # another process was quicker
            draft.rename(_JARS)
        shutil.rmtree(draft, ignore_errors=True)


def _run(command: Sequence[str]) -> None:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise KafkaUnavailableError(f"{command[0]} failed:\n{done.stdout}{done.stderr}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=9092)
    parser.add_argument("--folder", type=Path, default=_HOME / "broker", help="keeps the data")
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with suppress(KeyboardInterrupt), LocalKafka(options.folder, options.port) as kafka:
            print(f"Kafka is up at {kafka.address}. Press Ctrl-C to stop it.", flush=True)
            kafka.process.wait()
            sys.exit(f"Kafka stopped. See {options.folder / 'kafka.log'}.")
    except KafkaUnavailableError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
