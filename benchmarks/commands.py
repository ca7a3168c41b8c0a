"""Runs commands as users do, and times them from outside."""

import os
import statistics
import subprocess
import sys
import time
import urllib.request
from collections.abc import Callable, Iterable, Sequence
from dataclasses import astuple, dataclass, replace
from pathlib import Path
from typing import IO, Self

from prometheus_client.parser import text_string_to_metric_families

from deploy.local_kafka import free_port

PATIENCE_S = 600

_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_bytes: float
    cpu_seconds: float = 0
    startup_s: float = 0
    """Not part of `seconds`."""

    @classmethod
    def median(cls, runs: Iterable["Cost"]) -> Self:
        return cls(*map(statistics.median, zip(*map(astuple, runs), strict=True)))

    def after(self, startup: "Cost") -> Self:
        """With the cost of starting set apart."""
        return replace(
            self,
            seconds=self.seconds - startup.seconds,
            cpu_seconds=self.cpu_seconds - startup.cpu_seconds,
            startup_s=startup.seconds,
        )


class Process:
    def __init__(self, command: Sequence[object], output: int | IO[str] | None = None) -> None:
        self.started = time.perf_counter()
        self.process = subprocess.Popen(
            [*map(str, command)],
            stdout=output or subprocess.DEVNULL,
            stderr=None if os.getenv("BENCH_LOGS") else subprocess.DEVNULL,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.terminate()
        self.process.wait()

    def peak_bytes(self) -> int:
        """From Linux's own record. `getrusage` would count the parent's memory too."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return 1024 * int(status.partition("VmHWM:")[2].partition("kB")[0] or 0)

    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def finished(self) -> Cost:
        peak = 0
        with self:
            # Until it is waited for, a process that has ended still shows its CPU time.
            while not os.waitid(os.P_PID, self.process.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
                peak = max(peak, self.peak_bytes())
                time.sleep(0.01)
            cost = Cost(time.perf_counter() - self.started, peak, self.cpu_seconds())
        if self.process.returncode:
            raise self._failure("failed")
        return cost

    def require_running(self, since: float) -> None:
        if self.process.poll() is not None:
            raise self._failure("ended early")
        if time.perf_counter() > since + PATIENCE_S:
            raise self._failure("takes too long")

    def _failure(self, how: str) -> RuntimeError:
        return RuntimeError(f"{self.process.args!r} {how}; set BENCH_LOGS=1 to see why")


def so_far(processes: Sequence[Process]) -> Cost:
    """What running processes have cost together since the first was started."""
    return Cost(
        time.perf_counter() - processes[0].started,
        sum(process.peak_bytes() for process in processes),
        sum(process.cpu_seconds() for process in processes),
    )


class Command(Process):
    def __init__(self, *arguments: object) -> None:
        super().__init__([sys.executable, "-m", "feedskew", *arguments])


class Worker(Command):
    def __init__(self, *arguments: object) -> None:
        self._address = f"127.0.0.1:{free_port()}"
        self.last_scrape_s = self.slowest_scrape_s = 0.0
        super().__init__("worker", *arguments, "--listen", self._address)

    def metric(self, name: str) -> list[float]:
        asked = time.perf_counter()
        try:
            with _DIRECT.open(f"http://{self._address}/metrics") as response:
                lines = response.read().decode().splitlines(keepends=True)
        except OSError:
            return []
        self.last_scrape_s = time.perf_counter() - asked
        self.slowest_scrape_s = max(self.slowest_scrape_s, self.last_scrape_s)
        families = text_string_to_metric_families("".join(n for n in lines if n.startswith(name)))
        return [sample.value for family in families for sample in family.samples]

    def when(
        self, name: str, holds: Callable[[list[float]], object], every_s: float = 0.2
    ) -> float:
        """The moment at which a metric's values first pass a test."""
        since = time.perf_counter()
        while not holds(self.metric(name)):
            self.require_running(since)
            time.sleep(every_s)
        return time.perf_counter()

    def assigned(self) -> float:
        """A busy worker answers late, so this is when it was asked."""
        return self.when("feedskew_lag_records", bool, every_s=0.02) - self.last_scrape_s

    def published(self, end_ms: int) -> float:
        return self.when("feedskew_window_end", lambda ends: ends == [end_ms / 1000])
