import re

import pytest

import feedskew
from tests.support.paths import ROOT


def batch(*hours, viewer="ann"):
    times = [round(hour * 3600) for hour in hours]
    return {"time": times, "viewer": [viewer] * len(hours), "author": ["a"] * len(hours)}


def test_a_window_closes_when_the_grace_has_passed():
    monitor = feedskew.Monitor(window="2h", grace="30m")
    assert len(monitor.update(batch(0.5, 1.499)).windows) == 0
    assert monitor.update(batch(0.9, 1.5)).windows["impressions"].to_pylist() == [2]
    assert monitor.update(batch(0.1)).outcomes["late"] == 1
    assert monitor.finish().windows["impressions"].to_pylist() == [5]
    with pytest.raises(feedskew.FeedskewError, match="has finished"):
        monitor.update(batch(3))


def test_expired_rows_are_reported():
    with pytest.warns(UserWarning, match="feedskew.measure"):
        assert feedskew.Monitor().update(batch(100, 1)).outcomes["expired"] == 1


def test_a_bad_batch_changes_nothing():
    monitor = feedskew.Monitor(per_viewer=False)
    with pytest.raises(feedskew.FeedskewError, match="row 2"):
        monitor.update(batch(1, 2) | {"viewer": ["ann", None]})
    results = monitor.finish()
    assert (len(results.windows), results.viewers, sum(results.outcomes.values())) == (0, None, 0)


def test_something_that_is_no_table_is_refused():
    with pytest.raises(feedskew.FeedskewError, match="data frame"):
        feedskew.measure(42)


def test_the_example_in_the_docs_runs(monkeypatch, capsys):
    monkeypatch.chdir(ROOT)
    exec(re.findall(r"```python\n(.*?)```", (ROOT / "docs/usage.md").read_text(), re.DOTALL)[0], {})
    assert "0.183333" in capsys.readouterr().out
