"""Where the time goes: each stage of the usual workload, on one thread and with no broker."""

import cProfile
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pyarrow as pa

from benchmarks import tables, topics
from benchmarks.bench import Bench
from benchmarks.workload import TRAIT
from feedskew import history_run
from feedskew.plan import Plan
from monitors.engine import Engine
from monitors.study import Study
from replay.readers import database, encoded_history
from streams.protocol.book import Start
from streams.protocol.partition import Job, Partition
from streams.wire.control import Mark
from streams.wire.decode import Decoder
from streams.wire.records import Records

_FETCH_BYTES = 16 << 20
_STAGES: dict[str, list[Callable[..., object]]] = {
    "DuckDB, parsing": [database.query],
    "finding pages, hashing ids, looking up labels": [Study.encode],
    "counting and closing windows": [Engine.add, Engine.close],
}


def stages(bench: Bench) -> Iterator[str]:
    plan, parquet = Plan(trait=TRAIT, accounts=bench.accounts), bench.file(bench.usual)
    study = plan.study()
    inputs = {
        "JSON pages": partial(_from_records, plan, study, parquet, "pages"),
        "Single records": partial(_from_records, plan, study, parquet, "json"),
        "Arrow": partial(_from_records, plan, study, parquet, "arrow"),
        "Parquet": partial(_from_file, plan, study, parquet),
        "CSV": partial(_from_file, plan, study, bench.derived(parquet, ".csv")),
    }
    columns = [np.median([run() for _ in range(bench.runs)], axis=0) for run in inputs.values()]
    yield from tables.header("Nanoseconds an impression", *inputs)
    for name, *figures in zip([*_STAGES, "checking, and the rest"], *columns, strict=True):
        yield tables.row(name, *map(round, figures))


def _from_file(plan: Plan, study: Study, path: Path) -> list[float]:
    with (
        patch.object(Plan, "study", lambda _: study),
        patch.object(database, "THREADS", 1),
        patch.object(history_run, "THREADS", 1),
        patch.object(encoded_history, "read_ahead", lambda items, _: items),
        cProfile.Profile() as profile,
    ):
        deque(run := history_run.HistoryRun(path, plan), 0)
    return _nanoseconds(profile, run.monitor.intake.counted)


def _from_records(plan: Plan, study: Study, path: Path, wire: str) -> list[float]:
    """Of one partition."""
    partition = Partition(0, Job(study, "", topics.PARTITIONS, "replay"), Start())
    decoder, profile, done = Decoder(plan.layout(), []), cProfile.Profile(), 0
    for values in _fetches(path, wire):
        offsets, done = np.arange(done, done + len(values)), done + len(values)
        with profile:
            records = Records(offsets, np.zeros_like(offsets), values, values)
            deque(partition.process(decoder.decode(records)), 0)
    return _nanoseconds(profile, partition.intake.counted)


def _fetches(path: Path, wire: str) -> Iterator[pa.BinaryViewArray]:
    values: list[bytes] = []
    for batch, settled_ms in topics.records(path, wire):
        values += [record.value for record in batch if record.partition == 0]
        values.append(Mark(settled_ms).encode())
        if sum(map(len, values)) > _FETCH_BYTES:
            yield pa.array(values, pa.binary_view())
            values = []
    yield pa.array([*values, Mark(settled_ms, is_last=True).encode()], pa.binary_view())


def _nanoseconds(profile: cProfile.Profile, impressions: int) -> list[float]:
    entries = {entry.code: entry for entry in profile.getstats()}
    spent = [
        sum(entries[call.__code__].totaltime for call in calls if call.__code__ in entries)
        for calls in _STAGES.values()
    ]
    whole = sum(entry.inlinetime for entry in entries.values())
    return [seconds * 1e9 / impressions for seconds in (*spent, whole - sum(spent))]
