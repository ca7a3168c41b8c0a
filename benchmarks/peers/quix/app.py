"""The Quix Streams peer. Arguments: broker, topic, accounts, a name for the run, a state folder.

Its hopping windows would update 24 states for each record. Instead the counters are kept in
memory, and the logged state holds the window's impressions in chunks, from which they are rebuilt.
"""

# mypy: disable-error-code="import-not-found, misc"

import gc
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

import orjson
from quixstreams import Application, State, message_context
from quixstreams.models import Deserializer

from benchmarks.peers.quix.tally import Feed

STEP_MS, SPAN = 3_600_000, 24
_CHUNK_BYTES = 4096


class OneKey(Deserializer):
    """State is kept by key, so one key for all records gives a state for each partition."""

    def __call__(self, *_: Any, **__: Any) -> bytes:
        return b"all"


class Partition:
    def __init__(self, labels: dict[str, bool], state: State) -> None:
        self._feeds: dict[str, Feed] = defaultdict(lambda: Feed(labels))
        self._sizes: dict[int, int] = dict(state.get("sizes", []))
        """By step in the window, how many chunks it has."""
        self._step, self._chunk = max(self._sizes, default=0), b""
        for step in self._sizes:
            self._count_saved(step, state, 1)
        _say("started")

    def take(self, value: bytes, state: State) -> None:
        if value.startswith(b"{"):
            self._add(orjson.loads(value), state)
        else:
            _, _, time_ms, *last = value.split()
            self._close_through(int(time_ms) // STEP_MS + len(last), state)
            if last:
                _say("done")

    def _add(self, page: dict[str, Any], state: State) -> None:
        if (step := page["time"] // STEP_MS) > self._step:
            self._close_through(step, state)
        authors = [item["author"] for item in page.get("items") or (page,)]
        self._feeds[page["feed"]].count(page["viewer"], authors, 1)
        if not 0 < len(self._chunk) < _CHUNK_BYTES:
            self._chunk, self._sizes[step] = b"", self._sizes.get(step, 0) + 1
            state.set("sizes", [*self._sizes.items()])
        self._chunk += orjson.dumps((page["feed"], page["viewer"], authors)) + b"\n"
        state.set_bytes(f"{step}/{self._sizes[step] - 1}", self._chunk)

    def _close_through(self, window: int, state: State) -> None:
        while self._step < window and self._sizes:
            self._step, self._chunk = self._step + 1, b""
            for name, feed in self._feeds.items():
                if feed.viewers:
                    _say(self._step * STEP_MS, name, *feed.sums())
            if (expired := self._step - SPAN) in self._sizes:
                self._count_saved(expired, state, -1)
                for number in range(self._sizes.pop(expired)):
                    state.delete(f"{expired}/{number}")
                state.set("sizes", [*self._sizes.items()])
        self._step = max(self._step, window)

    def _count_saved(self, step: int, state: State, sign: int) -> None:
        for number in range(self._sizes[step]):
            for line in state.get_bytes(f"{step}/{number}").splitlines():
                feed, viewer, authors = orjson.loads(line)
                self._feeds[feed].count(viewer, authors, sign)


def _say(*cells: object) -> None:
    print(",".join(map(str, cells)), flush=True)


def main(broker: str, topic: str, accounts: str, name: str, folder: str) -> None:
    with Path(accounts).open() as lines:
        labels = {line.partition(",")[0]: line.endswith("true\n") for line in lines}
    partitions: dict[int, Partition] = {}

    def count(value: bytes, state: State) -> None:
        if (number := message_context().partition) not in partitions:
            partitions[number] = Partition(labels, state)
        partitions[number].take(value, state)

    app = Application(
        broker,
        consumer_group=name,
        auto_offset_reset="earliest",
        processing_guarantee="exactly-once",
        commit_interval=10,
        state_dir=folder,
        # By default librdkafka rests for a second whenever its queue is full.
        consumer_extra_config={"fetch.queue.backoff.ms": 10, "fetch.wait.max.ms": 100},
        loglevel="WARNING",
    )
    impressions = app.topic(topic, key_deserializer=OneKey(), value_deserializer="bytes")
    app.dataframe(impressions).update(count, stateful=True)
    gc.freeze()
    gc.set_threshold(100_000)
    app.run()


if __name__ == "__main__":
    main(*sys.argv[1:])
