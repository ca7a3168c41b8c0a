"""Runs feedskew's commands as users do, and times them from outside."""

import os
import statistics
import subprocess
import sys
import time
import urllib.request
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from prometheus_client.parser import text_string_to_metric_families

from deploy.local_kafka import free_port

_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))
_PATIENCE_S = 300


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_bytes: float

    @classmethod
    def median(cls, runs: Iterable["Cost"]) -> Self:
        seconds, peaks = zip(*((run.seconds, run.peak_bytes) for run in runs), strict=True)
        return cls(statistics.median(seconds), statistics.median(peaks))


class Command:
    def __init__(self, *arguments: object) -> None:
        self._started = time.perf_counter()
        self.process = subprocess.Popen(
            [sys.executable, "-m", "feedskew", *map(str, arguments)],
            stdout=subprocess.DEVNULL,
            stderr=None if os.getenv("BENCH_LOGS") else subprocess.DEVNULL,
        )

    def peak_bytes(self) -> int:
        """From Linux's own record. `getrusage` would count the parent's memory too."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return 1024 * int(status.partition("VmHWM:")[2].partition("kB")[0] or 0)

    def finished(self) -> Cost:
        peak = 0
        while self.process.poll() is None:
            peak = max(peak, self.peak_bytes())
            time.sleep(0.01)
        if self.process.returncode:
            raise RuntimeError(f"{self.process.args!r} failed; set BENCH_LOGS=1 to see why")
        return Cost(time.perf_counter() - self._started, peak)


class Worker(Command):
    def __init__(self, *arguments: object) -> None:
        self._address = f"127.0.0.1:{free_port()}"
        self.slowest_scrape_s = 0.0
        super().__init__("worker", *arguments, "--listen", self._address)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.terminate()
        self.process.wait()

    def metric(self, name: str) -> list[float]:
        asked = time.perf_counter()
        try:
            with _DIRECT.open(f"http://{self._address}/metrics") as response:
                lines = response.read().decode().splitlines(keepends=True)
        except OSError:
            return []
        self.slowest_scrape_s = max(self.slowest_scrape_s, time.perf_counter() - asked)
        families = text_string_to_metric_families("".join(n for n in lines if n.startswith(name)))
        return [sample.value for family in families for sample in family.samples]

    def when(self, name: str, holds: Callable[[list[float]], object]) -> float:
        """The moment at which a metric's values first pass a test."""
        deadline = time.perf_counter() + _PATIENCE_S
        while not holds(self.metric(name)):
            if self.process.poll() is not None or time.perf_counter() > deadline:
                raise RuntimeError(f"gave up waiting for {name}; set BENCH_LOGS=1 to see why")
            time.sleep(0.2)
        return time.perf_counter()

    def assigned(self) -> float:
        return self.when("feedskew_lag_records", bool)

    def published(self, end_ms: int) -> float:
        return self.when("feedskew_window_end", lambda ends: ends == [end_ms / 1000])
