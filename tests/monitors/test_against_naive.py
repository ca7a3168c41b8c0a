"""The engine equals the definitions, whatever the windows, batches, lateness and gaps."""

import random
from collections import Counter
from itertools import pairwise

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import feedskew
from feedskew.plan import Plan
from monitors.engine import Engine
from monitors.local import LocalMonitor
from monitors.measures import window_table
from replay.readers.encoded_history import EncodedHistory
from tests.support.naive import Naive
from tests.support.rows import assert_same_rows, table_of

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

START_MS = 1_700_000_000_000
PEOPLE = ["a", "b", "c", "007", "7", "a rather longer name", "a rather longer game", "é"]
TRAITS = ("red", "tall")

people = st.sampled_from(PEOPLE)
labels = st.fixed_dictionaries(dict.fromkeys(TRAITS, st.sampled_from(["yes", "no", None])))


@st.composite
def cases(draw):
    step = draw(st.sampled_from([1, 2, 7])) * 1000
    naive = Naive(step * draw(st.integers(1, 6)), step, draw(st.sampled_from([0, 1000, 9000])))
    naive.traits = TRAITS[: draw(st.integers(0, 2))]
    if naive.traits and draw(st.booleans()):
        certain = {"p": dict.fromkeys(TRAITS, "yes"), "n": dict.fromkeys(TRAITS, "no")}
        naive.accounts = draw(st.dictionaries(people, labels)) | certain
    if naive.accounts or not naive.traits:
        naive.follows = draw(st.lists(st.tuples(people, people), max_size=25))
    if draw(st.booleans()):
        naive.prevalence = (0.3, 0.75)[: len(naive.traits)]
    impression = st.fixed_dictionaries(
        {
            "viewer": st.sampled_from(PEOPLE[:4]) | people,
            "author": people | st.sampled_from([*PEOPLE[:3], None, ""]),
            "feed": st.sampled_from(["x", "x", "y", None]),
            "via": st.sampled_from([None] * 9 + ["", "a", "7"]),
            "promoted": st.sampled_from([None] * 9 + [False, True]),
        }
    )
    advance = st.sampled_from([0, 0, 0, 1, 300, 999, 1000, 2500, 20_000, 10**9])
    delay = st.sampled_from([0, 0, 0, 0, 1, 1000, 3000, 8000, 50_000])
    now, rows = START_MS, []
    size = draw(st.integers(1, 60))
    for row, cells, ahead, behind in draw(
        st.lists(st.tuples(impression, labels, advance, delay), min_size=size, max_size=size)
    ):
        now += ahead
        rows.append(row | cells | {"time": now - behind})
    return naive, rows


def options_for(naive):
    options = {
        "trait": [f"{trait}=yes" for trait in naive.traits],
        "prevalence": naive.prevalence,
        **{name: f"{getattr(naive, name) // 1000}s" for name in ("window", "step", "grace")},
    }
    if naive.accounts:
        accounts = [{"account": name} | cells for name, cells in naive.accounts.items()]
        options["accounts"] = pa.Table.from_pylist(accounts)
    if naive.follows:
        options["follows"] = pa.table([*zip(*naive.follows, strict=True)], ["follower", "followed"])
    return options


def assert_stream_matches(naive, rows, cuts):
    monitor, table = feedskew.Monitor(**options_for(naive)), table_of(rows, *TRAITS)
    results = [monitor.update(table[a:b]) for a, b in pairwise([0, *sorted(cuts), len(rows)])]
    results.append(monitor.finish())

    arrived = naive.streamed(rows)
    windows, viewers = naive.tables(arrived)
    assert_same_rows(pa.concat_tables(result.windows for result in results), windows)
    assert_same_rows(pa.concat_tables(result.viewers for result in results), viewers)
    assert +Counter(results[-1].outcomes) == Counter(map(naive.outcome, arrived))


@settings(max_examples=400)
@given(cases(), st.data())
def test_a_stream_cut_anywhere(case, data):
    naive, rows = case
    assert_stream_matches(naive, rows, data.draw(st.lists(st.integers(0, len(rows)), max_size=8)))


@settings(max_examples=150)
@given(cases(), st.integers(1, 3))
def test_history_in_any_order_on_any_number_of_threads(case, threads):
    naive, rows = case
    plan = Plan(**options_for(naive))
    monitor = LocalMonitor(plan.study(), per_viewer=True, threads=threads)
    published = [monitor.nothing]
    history = EncodedHistory(table_of(rows, *TRAITS), plan.layout(), monitor.study)
    for part in history.in_any_order():
        published += monitor.add_history(*part)
    published += monitor.finish()

    windows, viewers = naive.tables(rows)
    assert_same_rows(pa.concat_tables(part.windows for part in published), windows)
    assert_same_rows(pa.concat_tables(part.viewers for part in published), viewers)


@settings(max_examples=100)
@given(cases())
def test_each_steps_own_sums_hold_its_timely_impressions(case):
    naive, rows = case
    plan, arrived = Plan(**options_for(naive)), naive.streamed(rows)
    study, source = plan.study(), feedskew.api.MemorySource("rows", table_of(rows, *TRAITS))
    ((batch, _),) = plan.layout().read(source, TRAITS)
    first_open = pa.array([row["open"] // naive.step for row in arrived]).to_numpy()
    encoded, engine = study.encode(batch, first_open), Engine(study)
    engine.add(encoded, encoded.arrive(plan.settings.windows, first_open[encoded.pages.starts]))
    closed = engine.close(max(row["time"] for row in rows) // naive.step + 1)
    steps = [(part.window * naive.step, part.step_sums) for part in closed]

    naive.window = naive.step
    assert_same_rows(window_table(steps, study.traits, study.prevalence), naive.tables(arrived)[0])


@pytest.mark.parametrize("seed", range(3))
def test_crowds_that_come_and_go(seed):
    """Large enough for tables to grow, wrap around, shrink and be renumbered."""
    rng, rows = random.Random(seed), []
    for second, crowd in enumerate([5, 4000, 30, 10, 10, 10, 2500, 2500, 3, 3, 3, 3, 800]):
        for _ in range(crowd * 2 + 300):
            viewer = rng.randrange(crowd if rng.random() < 0.8 else 3)
            rows.append(
                {
                    "time": START_MS + second * 1000 + rng.randrange(-1500, 1000),
                    "viewer": "v" * (viewer % 30) + str(viewer),
                    "author": str(int(rng.paretovariate(0.6))),
                    "feed": f"feed {second // 2 + viewer % 3}",
                }
            )
    accounts = {str(n): {"red": rng.choice(["yes", "no", "no", None])} for n in range(60)}
    follows = [(row["viewer"], str(rng.randrange(70))) for row in rng.sample(rows, 200)]
    naive = Naive(3000, 1000, 1000, ("red",), accounts, follows)
    assert_stream_matches(naive, rows, rng.sample(range(len(rows)), 40))
