"""Answers that were worked out elsewhere."""

import pyarrow as pa
import pyarrow.csv
import pytest

import feedskew
from tests.support.paths import EXAMPLE
from tests.support.rows import assert_same_rows, read_csv


def test_the_example():
    results = feedskew.measure(
        EXAMPLE / "impressions.csv",
        trait="party=R",
        accounts=EXAMPLE / "accounts.csv",
        follows=EXAMPLE / "follows.csv",
        window="2h",
    )
    assert_same_rows(results.windows, read_csv(EXAMPLE / "expected-windows.csv"), ["trait"])


@pytest.mark.parametrize(
    ("graph", "trait", "viewers", "prevalence", "blocal", "majority"),
    [
        ("twitch", "partner=true", 1912, 0.145921, 0.444476, 1143),
        ("polblogs", "side=1", 1064, 0.491275, 0.047411, 573),
        ("senate", "party=R", 99, 0.5, -0.028961, 49),
    ],
)
def test_everyone_sees_each_account_they_follow_once(
    data, graph, trait, viewers, prevalence, blocal, majority
):
    follows, accounts = data / graph / "follows.csv", data / graph / "accounts.csv"
    pairs = pyarrow.csv.read_csv(follows).group_by(["follower", "followed"]).aggregate([])
    seen = pairs.rename_columns(["viewer", "author"]).append_column(
        "time", pa.repeat(0, len(pairs))
    )

    results = feedskew.measure(seen, trait=trait, accounts=accounts, follows=follows)

    (row,) = results.windows.to_pylist()
    assert (row["viewers"], row["illusion_viewers"]) == (viewers, majority)
    assert (round(row["prevalence"], 6), round(row["blocal"], 6)) == (prevalence, blocal)
    assert (row["network_blocal"], row["feed_effect"]) == (row["blocal"], 0)
    assert row["gini"] == row["gini_follows"] == 0
