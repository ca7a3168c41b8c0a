"""Builds the stream peers, and times them from their first record to their last window."""

import os
import queue
import subprocess
import sys
import tempfile
import threading
from contextlib import ExitStack
from functools import cache
from pathlib import Path

from benchmarks import answers, topics
from benchmarks.bench import Bench
from benchmarks.commands import Process, so_far
from benchmarks.tables import Result
from benchmarks.workload import Workload
from streams.topics import IMPRESSIONS

NAMES = {"flink": "Flink", "streams": "Kafka Streams", "quix": "Quix Streams"}
QUIX_SHARE = 0.1

_HERE = Path(__file__).parent
_QUIX_HOME = _HERE / "quix" / ".venv"
_CLASSES = {"flink": "peers.FlinkPeer", "streams": "peers.StreamsPeer"}
# By wire. At full size about 280 MB stay alive with pages, and 370 MB with single records, which
# keep the collector busy in the smaller heap. BENCH_JVM adds options, to try other heaps.
_HEAPS = {"pages": "600m", "json": "1g"}
_JVM = ["-XX:+UseParallelGC", "-XX:+ExitOnOutOfMemoryError"]


def catch_up(bench: Bench, system: str, wire: str) -> Result:
    if system == "quix":  # a process for each core
        load, commands = bench.usual.share(QUIX_SHARE), [_quix()] * len(os.sched_getaffinity(0))
    else:
        load, commands = bench.usual, [_java(system, _HEAPS[wire])]
    return _timed(bench, NAMES[system], commands, load, wire)


def _timed(bench: Bench, name: str, commands: list[list[str]], load: Workload, wire: str) -> Result:
    expected, source = bench.expected(load), topics.filled(bench, load, wire)
    arguments = [source.kafka, source.topic(IMPRESSIONS), bench.derived(bench.accounts, ".csv")]
    lines: queue.Queue[str] = queue.Queue()
    with ExitStack() as stack:
        run = stack.enter_context(topics.temporary(bench)).pipeline
        peers = []
        for command in commands:
            state = stack.enter_context(tempfile.TemporaryDirectory(dir=bench.folder))
            peer = stack.enter_context(Process([*command, *arguments, run, state], subprocess.PIPE))
            stack.callback(peer.process.kill)
            threading.Thread(target=_listen, args=(peer, lines), daemon=True).start()
            peers.append(peer)
        said = [_next_line(lines, peers)]
        startup = so_far(peers)
        while said.count("done") < topics.PARTITIONS:
            said.append(_next_line(lines, peers))
        cost = so_far(peers).after(startup)
    sums = (line for line in said if line not in ("started", "done"))
    answers.require_same(name, answers.from_sums(sums, bench.prevalence), expected)
    return Result(load.impressions, cost)


def _listen(peer: Process, lines: queue.Queue[str]) -> None:
    for line in peer.process.stdout or ():
        lines.put(line.decode().strip())


def _next_line(lines: queue.Queue[str], peers: list[Process]) -> str:
    while True:
        try:
            return lines.get(timeout=1)
        except queue.Empty:
            for peer in peers:
                peer.require_running(peer.started)


def _java(system: str, heap: str) -> list[str]:
    options = [*_JVM, f"-Xms{heap}", f"-Xmx{heap}", *os.getenv("BENCH_JVM", "").split()]
    quiet = "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"
    return ["java", *options, quiet, "-cp", _class_path(), _CLASSES[system]]


@cache
def _class_path() -> str:
    project = _HERE / "java"
    command = ["mvn", "--batch-mode", "--quiet", "compile"]
    subprocess.run(command, cwd=project, stdout=sys.stderr, check=True)
    return f"{project}/target/classes:{project}/target/dependency/*"


@cache
def _quix() -> list[str]:
    python = str(_QUIX_HOME / "bin" / "python")
    if not _QUIX_HOME.exists():
        subprocess.run([sys.executable, "-m", "venv", _QUIX_HOME], check=True)
    install = ["install", "--quiet", "--requirement", str(_HERE / "quix" / "requirements.txt")]
    subprocess.run([python, "-m", "pip", "--disable-pip-version-check", *install], check=True)
    return [python, "-m", "benchmarks.peers.quix.app"]
