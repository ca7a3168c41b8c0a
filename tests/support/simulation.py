"""The real owners, partition and merger on a Kafka in memory that fails as a real one can."""

import json
import random
from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from types import SimpleNamespace

import numpy as np
import pyarrow as pa

import feedskew
from feedskew.plan import Plan
from streams.archive import Archive
from streams.cluster import Cluster
from streams.protocol.book import Book
from streams.protocol.messages import Claim, Entry, decode_ledger
from streams.wire.control import HEARTBEAT, Mark
from streams.wire.records import Records
from streams.worker.duty import Duty
from streams.worker.labels import Labels
from streams.worker.merge_owner import MergeOwner
from streams.worker.partition_owner import PartitionOwner
from streams.worker.transport import Fetch
from tests.support import traffic
from tests.support.naive import Naive
from tests.support.rows import assert_same_rows

START_MS, STEP_MS, GRACE_MS = 1_714_521_000_000, 60_000, 10_000


class CrashError(Exception):
    pass


@dataclass(frozen=True)
class Record:
    offset: int
    timestamp: int
    key: bytes | None
    value: bytes
    headers: tuple = ()


def columns_of(records):
    numbers = np.array([(r.offset, r.timestamp) for r in records], np.int64).reshape(-1, 2).T
    keys, values = [r.key for r in records], [r.value or b"" for r in records]
    return Records(*numbers, *(pa.array(column, pa.binary_view()) for column in (keys, values)))


class Sender:
    """Each topic keeps its order. What is not yet confirmed may be lost in a crash."""

    def __init__(self, world):
        self.world, self.unsent = world, defaultdict(list)

    def send(self, role, value, key=None, partition=0, headers=()):
        self.unsent[role].append((partition, value, key, tuple(headers)))

    def confirm(self):
        while roles := [role for role, queue in self.unsent.items() if queue]:
            self.world.maybe_crash()
            role = self.world.random.choice(roles)
            self.world.append(role, *self.unsent[role].pop(0))
        self.world.maybe_crash()


class Simulation:
    """Plays the pipeline and its ledger too."""

    def __init__(self, seed, folder):
        self.random, self.folder = random.Random(seed), folder
        self.mode, self.partitions = ("live", "replay")[seed % 2], self.random.randint(1, 3)
        self.span = self.random.randint(1, 4)
        self.cluster, self.ledger = Cluster("127.0.0.1:1"), self
        self.topics = SimpleNamespace(partitions=lambda: self.partitions)
        self.logs, self.now_ms, self.is_calm = defaultdict(list), START_MS, False
        self.clocks, self.sent, self.refused = [0] * self.partitions, [], set()
        self.version, self.owners = 0, []
        self.append(
            "ledger", 0, Claim(partitions=self.partitions, mode=self.mode, claimant="").encode()
        )

    def sender(self):
        return Sender(self)

    def read(self):
        book = Book()
        for message in self.messages():
            book.take(message)
        return book

    def entries(self):
        return [message for message in self.messages() if isinstance(message, Entry)]

    def messages(self):
        """Sometimes stale, as for a worker that froze just after it read."""
        log = self.logs["ledger", 0]
        is_stale = not self.is_calm and self.random.random() < 0.3
        seen = log[: self.random.randint(1, len(log)) if is_stale else None]
        return [decode_ledger(record.value) for record in seen]

    def bounds(self, role, partition):
        return 0, len(self.logs[role, partition])

    def maybe_crash(self):
        if not self.is_calm and self.random.random() < 0.04:
            raise CrashError

    def append(self, role, partition, value, key=None, headers=()):
        log = self.logs[role, partition]
        # A new leader's clock may be behind the old one's.
        log.append(
            Record(len(log), self.now_ms - self.random.choice([0, 0, 15_000]), key, value, headers)
        )
        return log[-1]

    def fetched(self, records):
        return records

    def naive(self, version):
        return Naive(self.span * STEP_MS, STEP_MS, GRACE_MS, ("red",), traffic.accounts(version))

    def options(self, version):
        accounts = traffic.accounts_table(version)
        return {
            "trait": "red=yes",
            "accounts": accounts,
            "window": f"{self.span}m",
            "step": "1m",
            "grace": "10s",
        }

    def labels_digest(self):
        return str(self.version)

    def run(self):
        self.take_over_all()
        for turn in range(100):
            self.version = int(turn > 50)
            self.produce()
            if self.random.random() < 0.1:  # whoever held that log before is now a zombie
                self.take_over(self.random.randint(-1, self.partitions - 1))
            for _ in range(2):
                self.advance(self.random.choice(self.owners), self.random.randint(1, 12))
        self.finish()
        self.check()

    def produce(self):
        self.now_ms += self.random.choice([1000, 5000, 5000, 20_000, 20_000] * 6 + [900_000])
        time_ms, chance = self.now_ms, self.random.random()
        if self.mode == "live":
            time_ms += self.random.choice([0, 0, 0, -30_000, -100_000, -400_000, 200_000, 400_000])
        rows = traffic.page(self.random, time_ms)
        partition = traffic.home(rows[0]["viewer"], self.partitions)
        if chance < 0.05:
            self.send(partition, self.random.choice(traffic.GARBAGE), fault="malformed")
        elif chance < 0.1 and self.partitions > 1:
            self.send((partition + 1) % self.partitions, traffic.value(rows), fault="misplaced")
        else:
            self.send(partition, traffic.value(rows, as_arrow=chance < 0.85), rows)
        for number in range(self.partitions):
            if self.random.random() < 0.3:
                self.send(number, HEARTBEAT if self.mode == "live" else Mark(self.now_ms).encode())

    def send(self, partition, value, rows=(), fault=None):
        """Works out what should become of a record, by the protocol's words."""
        record, naive = self.append("impressions", partition, value), self.naive(0)
        if self.mode == "live":
            self.clocks[partition] = max(self.clocks[partition], record.timestamp - GRACE_MS)
        rows = [row | {"open": naive.end_after(self.clocks[partition])} for row in rows]
        if rows and self.mode == "live" and rows[0]["time"] > record.timestamp + 300_000:
            fault = "future"
        elif rows and naive.outcome(rows[0]) == "expired":
            fault = "expired"
        if fault:
            self.refused.add((fault, partition, record.offset, value))
        else:
            self.sent += rows

    def take_over(self, partition):
        plan = Plan(**self.options(self.version))
        labels = Labels(
            plan.settings, plan.load_accounts(), None, self.partitions, self.labels_digest()
        )
        duty = Duty(self, labels, plan.layout(), Archive(self.folder, "simulated"))
        self.owners.append(
            MergeOwner(duty, 0) if partition < 0 else PartitionOwner(duty, partition)
        )

    def take_over_all(self):
        for partition in [*range(self.partitions), -1]:
            self.take_over(partition)

    def advance(self, owner, most):
        log, start = self.logs[owner.role, owner.number], owner.position or 0
        if not self.is_calm and self.random.random() < 0.05:  # a fetch was dropped or repeated
            start = self.random.randint(0, len(log))
        records = self.fetched(log[start : start + most])
        columns, end = partial(columns_of, records), len(log)
        fetch = Fetch(None, start, start + len(records), columns, end, end, 0)
        try:
            owner.take(fetch, owner.read(fetch))
        except CrashError:
            if self.random.random() < 0.7:  # else it lingers, as a worker does on its way out
                self.owners.remove(owner)
            self.take_over(owner.number if owner.role == "impressions" else -1)

    def finish(self):
        last_row_ms = max(row["time"] for row in self.sent)
        self.now_ms += 1_000_000
        for number in range(self.partitions):
            self.send(
                number, HEARTBEAT if self.mode == "live" else Mark(last_row_ms, True).encode()
            )
        self.last_end_ms = self.naive(0).end_after(last_row_ms)
        self.is_calm, self.owners = True, []
        self.take_over_all()
        for owner in self.owners * 2:
            self.advance(owner, 10**6)
            self.advance(owner, 10**6)

    def check(self):
        published = {}
        for record in self.logs["windows", 0]:
            assert published.setdefault(record.key, record.value) == record.value, "a conflict"
        rows = [json.loads(value) for value in published.values()]

        entries = [decode_ledger(record.value) for record in self.logs["ledger", 0]]
        p = self.naive(1).tables(self.sent)[0][0]["prevalence"]
        versions = {
            entry.window * STEP_MS: int(entry.prevalence == [p])
            for entry in entries
            if isinstance(entry, Entry)
        }
        last_end_ms = max(versions) if self.mode == "live" else self.last_end_ms
        assert max(versions) >= self.last_end_ms

        def under(version, candidates):
            return [row for row in candidates if versions.get(_end_ms(row), 0) == version]

        for version in (0, 1):
            expected, _ = self.naive(version).tables(self.sent, last_end_ms)
            assert_same_rows(under(version, rows), under(version, expected))
        again = feedskew.measure(self.folder, per_viewer=False, **self.options(1)).windows
        until_last_row = [row for row in rows if _end_ms(row) <= self.last_end_ms]
        again = [row for row in again.to_pylist() if _end_ms(row) <= self.last_end_ms]
        assert_same_rows(under(1, until_last_row), under(1, again))
        assert traffic.archived(self.folder) == traffic.canonical(self.sent)

        rejected = [(dict(record.headers), record.value) for record in self.logs["rejected", 0]]
        assert self.refused == {
            (headers["reason"].decode(), int(headers["partition"]), int(headers["offset"]), value)
            for headers, value in rejected
        }


def _end_ms(row):
    end = row["window_end"]
    return (datetime.fromisoformat(end) if isinstance(end, str) else end).timestamp() * 1000
