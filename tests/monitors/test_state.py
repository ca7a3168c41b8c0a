"""What the engine holds, and for how long."""

from collections import Counter

import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from feedskew.plan import Plan
from monitors.engine import Engine
from monitors.engine.sightings import Sightings
from monitors.hashtable import Numbering
from monitors.ids import id_keys
from monitors.measures import TIME, window_table

HOUR_MS = 3_600_000


def add(engine, hour, viewers, authors, viewer_keys=None):
    nothing = pa.nulls(len(viewers), pa.string())
    batch = {
        "time": pa.repeat(pa.scalar(hour * HOUR_MS, TIME), len(viewers)),
        "viewer": pa.array(viewers).cast(pa.string()),
        "author": pa.array(authors).cast(pa.string()),
        "feed": pa.repeat("feed", len(viewers)),
        "via": nothing,
        "promoted": nothing.cast(pa.bool_()),
    }
    rows = engine.study.encode(pa.record_batch(batch))
    if viewer_keys is not None:
        rows.pages.viewer_key[:] = viewer_keys
    engine.add(rows, np.full(len(rows.pages.starts), hour + 1))
    return [*engine.close(hour + 1)]


def test_memory_stays_flat_while_viewers_and_authors_keep_changing():
    random, engine, sizes = np.random.default_rng(0), Engine(Plan().study()), []
    for hour in range(30 * 24):
        viewers = hour * 20 + random.integers(500, size=5000)
        add(engine, hour, viewers, -1 - hour * 1000 - random.integers(50_000, size=5000))
        sizes.append(engine.nbytes)
    assert max(sizes[-7 * 24 :]) <= 1.05 * max(sizes[2 * 24 : 5 * 24])
    assert max(sizes) <= 64 * 24 * 5000


def test_a_crowd_that_has_left_is_forgotten():
    engine = Engine(Plan().study())
    add(engine, 0, np.arange(200_000), -1 - np.arange(200_000))
    assert engine.nbytes > 20e6
    for hour in range(1, 26):
        add(engine, hour, ["stays"], ["author"])
    assert (engine.viewers_held, engine.impressions_held) == (1, 23)
    assert engine.nbytes < 50_000


def test_a_century_without_impressions_is_one_step():
    engine = Engine(Plan(window="2h").study())
    add(engine, 0, ["ann"], ["a"])
    closed = add(engine, 876_600, ["ann"], ["a"])
    assert [(part.after, part.window, part.sums.feeds) for part in closed] == [
        (1, 2, ["feed"]),
        (2, 876_600, []),
        (876_600, 876_601, ["feed"]),
    ]


def test_viewers_whose_hashes_collide_stay_apart():
    engine = Engine(Plan(window="2h").study())
    add(engine, 0, ["ann", "bob", "cat"], ["a"] * 3, viewer_keys=7)
    add(engine, 1, ["cat"], ["b"], viewer_keys=7)
    (closed,) = add(engine, 2, ["cat", "dan"], ["b", "b"], viewer_keys=7)
    (row,) = window_table([(0, closed.sums)], [None], [None]).to_pylist()
    assert (row["viewers"], row["impressions"], row["gini"]) == (2, 3, 0)


def test_similar_ids_get_evenly_spread_distinct_keys():
    numbers = np.arange(500_000)
    ids = [pa.array(numbers), pa.array(numbers + 7 * 10**18), pa.array(numbers * 10**12 + 10**12)]
    keys = np.concatenate([id_keys(column.cast(pa.string())) for column in ids])
    assert len(np.unique(keys)) == len(keys)
    # Among n random 32-bit numbers, n * n / 2**33 pairs are equal: here 262, give or take 16.
    for half in keys.view(np.uint32).reshape(-1, 2).T:
        assert 200 < len(half) - len(np.unique(half)) < 330


def squares_of_levels(authors):
    counts = Counter(authors).values()
    return sum(sum(n >= k for n in counts) ** 2 for k in range(2, max(counts, default=0) + 1))


pages = st.tuples(st.integers(0, 3), st.lists(st.integers(100, 160), min_size=1, max_size=40))


@given(st.lists(st.lists(pages, min_size=1, max_size=5), max_size=25), st.randoms())
def test_sightings_count_like_lists_as_tables_grow_shrink_and_move(chunks, random):
    sightings, held, seen = Sightings(), [], [[] for _ in range(4)]
    sightings.make_room(4)

    def count(chunk, sign):
        slots = np.array([viewer for viewer, _ in chunk], np.uint32)
        ends = np.cumsum([len(page) for _, page in chunk], dtype=np.uint32)
        authors = np.concatenate([page for _, page in chunk]).astype(np.uint64)
        is_only, squares = [], []
        for viewer, page in chunk:
            before = squares_of_levels(seen[viewer])
            for author in page:
                is_only.append(seen[viewer].count(author) == (sign < 0))
                (seen[viewer].append if sign > 0 else seen[viewer].remove)(author)
            squares.append(abs(squares_of_levels(seen[viewer]) - before))
        found = sightings.count(slots, ends, authors, sign)
        assert [its.tolist() for its in found] == [is_only, squares]

    for chunk in chunks:
        held.append(chunk)
        count(chunk, 1)
        while held and random.random() < 0.45:
            count(held.pop(random.randrange(len(held))), -1)
            sightings.trim()
    for chunk in held:
        count(chunk, -1)
    sightings.trim()
    assert sightings.nbytes < 300


def test_keys_are_numbered_in_order_though_many_start_at_one_place():
    random, numbering = np.random.default_rng(0), Numbering()
    one_place = np.arange(2000, dtype=np.uint64) * np.uint64(pow(0x9E3779B97F4A7C15, -1, 2**64))
    keys = np.concatenate([one_place, random.integers(2**63, size=600_000, dtype=np.uint64)])
    for part in np.array_split(keys[::2], 7):
        assert numbering.add(part.repeat(2)).tolist() == [True, False] * len(part)
    assert (numbering.of(keys[::2].copy()) == np.arange(1, len(keys) // 2 + 1)).all()
    assert not numbering.of(keys[1::2].copy()).any()
