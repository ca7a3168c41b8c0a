"""Record batches as kafka-python writes them, split into columns."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from kafka.record.default_records import DefaultRecordBatchBuilder

from monitors.errors import FeedskewError
from streams.wire.records import BATCH, Records
from streams.worker.whole_batches import _Batches, records_of

fields = st.none() | st.binary(max_size=200)
record = st.tuples(st.integers(0, 2**42), fields, fields, st.lists(st.tuples(st.text(), fields)))
batch = st.tuples(st.integers(0, 4), st.lists(record, min_size=1, max_size=5))


def packed(codec, records, first_offset):
    builder = DefaultRecordBatchBuilder(2, codec, False, -1, -1, -1, 1 << 20)
    for index, fields in enumerate(records):
        builder.append(2 * index, *fields)  # compaction leaves such holes
    return first_offset.to_bytes(8) + builder.build()[8:]


def batches_in(fetched):
    unread = _Batches(fetched)
    while unread.has_next():
        yield unread.next_batch()


@given(st.lists(batch, max_size=4), st.integers(0, 12), st.integers(0, 30))
def test_every_record_comes_out_as_it_went_in(batches, start, cut_off):
    fetched = b"".join(packed(*own, 100 * number) for number, own in enumerate(batches))
    # A fetch ends wherever its limit falls.
    whole = [*batches_in(fetched + packed(0, [(0, b"k", b"v", [])], 999)[:cut_off])]
    assert all(own.validate_crc() for own in whole)
    found = records_of(whole, start)
    columns = found.offsets, found.append_ms, found.keys.to_pylist(), found.values.to_pylist()
    assert [*zip(*columns, strict=True)] == [
        (offset, time_ms, key, value or b"")
        for number, (_, records) in enumerate(batches)
        for index, (time_ms, key, value, _) in enumerate(records)
        if (offset := 100 * number + 2 * index) >= start
    ]
    assert found.first_bytes().tolist() == [(value or b"\0")[0] for value in columns[3]]


def test_a_changed_byte_fails_the_checksum():
    whole = packed(0, [(0, b"key", b"value", [])], 0)
    assert not next(batches_in(whole.replace(b"value", b"vAlue"))).validate_crc()


@given(st.binary(max_size=40), st.integers(1, 3))
def test_garbage_is_refused_or_stays_within_its_batch(garbage, count):
    batches = np.array([(1, 1 + len(garbage), count, 0, 0, True)], BATCH)
    try:
        found = Records.unpacked(b"\2" + garbage + b"\2" * 300, batches, -(2**63))
    except FeedskewError:
        return
    assert all(value in garbage for value in found.values.to_pylist())


def test_a_record_that_is_cut_short_is_refused():
    records = packed(0, [(0, b"key", b"value", [])], 0)[61:]
    with pytest.raises(FeedskewError, match="cannot be read"):
        Records.unpacked(records, np.array([(0, len(records) - 1, 1, 0, 0, True)], BATCH), 0)


def test_records_beyond_two_gibibytes_are_found():
    records = packed(0, [(0, b"a key of some length", b"a value of some length", [])], 0)[61:]
    fetched, starts = np.zeros((2 << 30) + 200, np.uint8), [0, (1 << 30) - 9, (2 << 30) + 7]
    for start in starts:  # the rest is never touched, and so takes no memory
        fetched[start : start + len(records)] = [*records]
    batches = np.array([(at, at + len(records), 1, at, 0, True) for at in starts], BATCH)
    found = Records.unpacked(fetched.data, batches, 0)
    found.values.validate(full=True)
    assert found.values.to_pylist() == [b"a value of some length"] * 3
