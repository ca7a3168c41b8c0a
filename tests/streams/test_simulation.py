"""The protocol's promise holds through crashes, zombies, late records and label changes."""

import os
from dataclasses import replace

import pytest

from streams.protocol.book import Book
from streams.worker.merge_owner import MergeOwner
from tests.support.simulation import Simulation

SEEDS = range(int(os.getenv("SIMULATION_SEEDS", "40")))


@pytest.mark.parametrize("seed", SEEDS)
def test_no_window_is_missing_wrong_or_in_conflict(seed, tmp_path):
    Simulation(seed, tmp_path).run()


def changing_start(change):
    start = Book.start
    return Book, "start", lambda book, partition: change(start(book, partition))


def by_the_workers_clock(world, records):
    return [replace(record, timestamp=world.now_ms) for record in records]


def merge_without_waiting(owner, records, process=MergeOwner._process):
    confirm, owner._sender.confirm = owner._sender.confirm, lambda: None
    process(owner, records)
    owner._sender.confirm = confirm
    confirm()


def merge_from_the_end(owner, has_records, recover=MergeOwner._recover):
    return recover(owner, has_records) and owner._pipeline.bounds("summaries", 0)[1]


BROKEN_RULES = {
    "resume at the closing record": changing_start(lambda s: replace(s, resume=s.closing)),
    "reject and archive below the closing offset": changing_start(lambda s: replace(s, closing=0)),
    "read the worker's own clock": (Simulation, "fetched", by_the_workers_clock),
    "merge across different labels": (Simulation, "labels_digest", lambda _: "0"),
    "write the ledger before the rows are safe": (MergeOwner, "_process", merge_without_waiting),
    "forget the summaries that were waiting": (MergeOwner, "_recover", merge_from_the_end),
}


@pytest.mark.parametrize("rule", BROKEN_RULES)
def test_the_simulation_notices_a_broken_rule(rule, monkeypatch, tmp_path):
    def run_all():
        for seed in range(40):
            Simulation(seed, tmp_path / str(seed)).run()

    monkeypatch.setattr(*BROKEN_RULES[rule])
    with pytest.raises(AssertionError):
        run_all()
