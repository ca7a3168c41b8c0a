"""Whatever fails, no window is missing, wrong, or published twice with different values."""

import os
import random
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from threading import Event, Lock

import pyarrow.csv
import pytest
from kafka import KafkaProducer

from deploy.local_kafka import LocalKafka
from tests.support import traffic
from tests.support.naive import Naive
from tests.support.pipelines import PipelineUnderTest
from tests.support.processes import command, eventually
from tests.support.rows import assert_same_rows, table_of

SEED = int(os.getenv("CHAOS_SEED", "0"))
WINDOW_MS, STEP_MS, GRACE_MS = 8000, 2000, 1000
HISTORY_START_MS, HISTORY_MS, REPLAY_SPEED = 1_714_521_300_000, 600_000, 10
SESSION_TIMEOUT_S = 10


class Chaos:
    def __init__(self, broker, pipeline, rng):
        self.broker, self.pipeline, self.rng = broker, pipeline, rng
        self.workers, self.between_transactions = [], Lock()
        self.join()
        self.workers[0].ready()

    def join(self):
        if len(self.workers) == 3:
            assert self.workers.pop(0).stop().returncode == 0
        times = ["--window", "8s", "--step", "2s", "--grace", "1s"]
        labels = ["--trait", "red=yes", "--accounts", "accounts.csv"]
        self.workers.append(self.pipeline.worker(*times, *labels, "--archive", "archive"))

    def kill_one(self):
        self.workers.pop(self.rng.randrange(len(self.workers))).kill()
        self.join()

    def kill_all(self):
        while self.workers:
            self.workers.pop().kill()
        self.join()
        self.join()

    def freeze_one(self):
        # Only a worker that holds something makes a zombie.
        frozen = eventually(
            lambda: next((w for w in self.workers if w.metric("lag_records")), None)
        )
        frozen.process.send_signal(signal.SIGSTOP)
        time.sleep(SESSION_TIMEOUT_S + 4)
        frozen.process.send_signal(signal.SIGCONT)

    def restart_broker(self):
        for worker in self.workers:  # one that cannot reach Kafka as it starts gives up
            eventually(lambda worker=worker: "Serving" in worker.log)
        # A lone broker that is stopping can lose a commit's marker, and leave it open for ever.
        with self.between_transactions:
            self.broker.stop()
            self.broker.start()

    def run(self):
        faults = [self.join, self.kill_one, self.kill_all, self.freeze_one, self.restart_broker]
        for fault in [self.join, *self.rng.sample(faults, len(faults))]:
            fault()
            time.sleep(self.rng.uniform(4, 8))
            for worker in self.workers:
                assert worker.process.poll() is None, worker.log


def interfere(chaos, rng, stop, is_live):
    """Garbage, and transactions. Returns the rows of each committed value."""
    topic, committed = chaos.pipeline.topic("impressions"), {}

    def transact(producer):
        values, now_ms = {}, round(time.time() * 1000) if is_live else HISTORY_START_MS + HISTORY_MS
        producer.begin_transaction()
        producer.send(topic, rng.choice(traffic.GARBAGE), partition=rng.randrange(4))
        # In a replay, only the replay's own impressions may count.
        is_committed = rng.random() < 0.7
        for _ in range(rng.randint(1, 8) if is_live or not is_committed else 0):
            rows = traffic.page(rng, now_ms - rng.choice([0, 0, 0, 2500, 6000, 20_000]), 40)
            value = traffic.value(rows, as_arrow=rng.random() < 0.3)
            values[value] = rows
            producer.send(topic, value, rows[0]["viewer"].encode())
        producer.flush()
        (producer.commit_transaction if is_committed else producer.abort_transaction)()
        return values if is_committed else {}

    options = {"bootstrap_servers": chaos.broker.address, "transactional_id": "other"}
    while not stop.wait(0.1):
        with chaos.between_transactions, closing(KafkaProducer(**options)) as producer:
            producer.init_transactions()
            for _ in range(10):
                committed |= transact(producer)
                time.sleep(0.1)
    return committed


def expected_of_live(pipeline, naive, committed):
    """By the protocol's words, from the log: the accepted rows, and the rejected records."""
    accepted, rejected, clocks = [], set(), [0] * 4
    for record in pipeline.records("impressions"):
        clock = clocks[record.partition] = max(
            clocks[record.partition], record.timestamp - GRACE_MS
        )
        if record.value and record.value not in traffic.GARBAGE:
            rows = [row | {"open": naive.end_after(clock)} for row in committed[record.value]]
            if naive.outcome(rows[0]) == "expired":
                rejected.add((record.partition, record.offset, "expired"))
            else:
                accepted += rows
    return accepted, rejected


@pytest.mark.parametrize("mode", ["live", "replay"])
def test_chaos(java, tmp_path, mode):
    rng, stop = random.Random(f"{SEED} {mode}"), Event()
    naive = Naive(WINDOW_MS, STEP_MS, GRACE_MS, ("red",), traffic.accounts())
    pyarrow.csv.write_csv(traffic.accounts_table(), tmp_path / "accounts.csv")
    with (
        LocalKafka(tmp_path / "kafka") as broker,
        PipelineUnderTest(broker.address, tmp_path) as pipeline,
        ThreadPoolExecutor(1) as background,
    ):
        pipeline.callback(stop.set)
        chaos = Chaos(broker, pipeline, rng)
        if mode == "replay":
            times = range(HISTORY_START_MS, HISTORY_START_MS + HISTORY_MS, 100)
            accepted = [row for time_ms in times for row in traffic.page(rng, time_ms, 40)]
            pyarrow.csv.write_csv(table_of(accepted), tmp_path / "history.csv")
            pace = ["--speed", REPLAY_SPEED, "--wire", rng.choice(["arrow", "pages", "json"])]
            replay = subprocess.Popen(
                command("replay", tmp_path / "history.csv", *pace, *pipeline.options)
            )
            pipeline.callback(replay.kill)
            eventually(lambda: pipeline.records("impressions"))
        other = background.submit(interfere, chaos, random.Random(SEED), stop, mode == "live")
        try:
            chaos.run()
        finally:
            stop.set()
        committed, rejected = other.result(), set()

        if mode == "replay":
            assert replay.wait(120) == 0
            last_end_ms = naive.end_after(accepted[-1]["time"])
        else:
            accepted, rejected = expected_of_live(pipeline, naive, committed)
            last_end_ms = round(time.time() * 1000) + WINDOW_MS
        rows = pipeline.windows_through(last_end_ms, STEP_MS)

        assert len(rows) > 30
        assert_same_rows(rows, naive.tables(accepted, last_end_ms)[0])
        assert traffic.archived(tmp_path / "archive") == traffic.canonical(accepted)
        assert not [*tmp_path.glob("archive/.partial/*")]
        garbage = [r for r in pipeline.records("impressions") if r.value in traffic.GARBAGE]
        rejected |= {(record.partition, record.offset, "malformed") for record in garbage}
        eventually(
            lambda: (
                rejected
                == {
                    (int(e["partition"]), int(e["offset"]), e["reason"])
                    for e in pipeline.rejected()
                }
            )
        )
