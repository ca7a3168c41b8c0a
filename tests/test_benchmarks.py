"""The benchmark's check of a peer's output, on the SQL peer."""

from contextlib import ExitStack

import pytest

from benchmarks import answers
from benchmarks.bench import Bench
from benchmarks.workload import Workload


@pytest.mark.parametrize("hours", [1, 24])
def test_sql_agrees_with_monitor_and_a_wrong_peer_is_refused(tmp_path, hours):
    # So few authors that most are seen again, and some viewers are under the illusion.
    bench = Bench(tmp_path, runs=1, scale=0.00004, systems=[], stack=ExitStack())
    load = Workload(impressions=3000, viewers=300, authors=60, page=3)
    expected = bench.expected(load, f"{hours}h")
    _, lines = bench.python("peers.sql", bench.file(load), bench.accounts, hours)
    assert any(answer.illusion_viewers for answer in expected.values())

    answers.require_same("SQL", answers.from_sums(lines, bench.prevalence), expected)
    with pytest.raises(RuntimeError, match="Only one of SQL and monitor"):
        answers.require_same("SQL", answers.from_sums(lines[1:], bench.prevalence), expected)
    with pytest.raises(RuntimeError, match="SQL has"):
        answers.require_same("SQL", answers.from_sums(lines, bench.prevalence + 1e-8), expected)
