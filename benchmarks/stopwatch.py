"""For a program that times its own work, since loading its input is no part of that."""

import time


class Stopwatch:
    def __init__(self) -> None:
        self._wall, self._cpu = time.perf_counter(), time.process_time()

    def read(self) -> tuple[float, float]:
        """Seconds, and CPU seconds."""
        return time.perf_counter() - self._wall, time.process_time() - self._cpu
