import pyarrow as pa
import pytest

import feedskew
from monitors.traits import NEGATIVE, POSITIVE, UNLABELLED, Trait

SEEN = {"time": [0, 1, 2, 3], "viewer": ["v"] * 4, "author": ["a", "b", "c", "c"]}
ACCOUNTS = {"account": ["a", "b", "d", "e"], "party": ["R", "D", "D", "D"]}


def window(seen=SEEN, **options):
    (row,) = feedskew.measure(seen, **options).windows.to_pylist()
    return row


@pytest.mark.parametrize(
    ("trait", "positive", "negative"),
    [
        ("party=r", ["R", " r "], ["D", "RR"]),
        ("land=ÖSTERREICH", ["österreich"], ["osterreich"]),
        ("verified=true", ["TRUE", "yes", "1"], ["false", "0"]),
        ("lang=no", ["no"], ["false", "0"]),
        ("rule=a=b", ["a=b"], ["a"]),
        ("score>0", ["0.1", "1e3", "+2"], ["0", "-.5"]),
        ("followers>=10000", ["10000"], ["9999"]),
        ("age<=-1", ["-1"], ["0"]),
    ],
)
def test_cells_are_labelled(trait, positive, negative):
    labels = Trait.parse(trait).labels(pa.array([*positive, *negative, "", " ", None])).tolist()
    assert labels == [POSITIVE] * len(positive) + [NEGATIVE] * len(negative) + [UNLABELLED] * 3


def test_unlisted_authors_are_unlabelled_unless_told_otherwise():
    assert window(trait="party=R", accounts=ACCOUNTS)["blocal"] == 1 / 2 - 1 / 4
    row = window(trait="party=R", accounts=ACCOUNTS, unlisted="negative", prevalence=0.1)
    assert row["blocal"] == pytest.approx(1 / 3 - 0.1)


def test_credit_and_promoted_posts_can_be_chosen():
    seen = SEEN | {"via": [None, "a", "a", "a"], "promoted": [None, None, None, True]}
    options = {"trait": "party=R", "accounts": ACCOUNTS}
    assert window(seen, **options)["author_share"] == 1
    assert window(seen, credit="author", **options)["author_share"] == 0.5
    assert window(seen, keep_promoted=True)["impressions"] == window(seen)["impressions"] + 1


def test_an_account_listed_twice_alike_counts_once():
    twice = {name: [*cells, cells[0]] for name, cells in ACCOUNTS.items()}
    assert window(trait="party=R", accounts=twice)["prevalence"] == 0.25


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"trait": "party"}, "not a trait"),
        ({"trait": "party!=R"}, "not a trait"),
        ({"trait": "party==R"}, "not a trait"),
        ({"trait": "score>high"}, "needs a number"),
        ({"trait": "party=Green"}, "matches no account.*'R', 'D'"),
        ({"trait": "side=R"}, "no column 'side'"),
        ({"trait": "party>1"}, "accounts table, row 1.*holds 'R'"),
        ({"accounts": {"account": ["a"], "party": ["R"]}}, "--unlisted negative"),
        ({"accounts": {"account": [*"aab"], "party": [*"RDD"]}}, "'a' is listed twice"),
        ({"accounts": {"account": ["@a", "@b"], "party": [*"RD"]}}, "No author.*'@a'"),
        ({"accounts": None}, "no column 'party'.*--accounts"),
        ({"accounts": None, "trait": "viewer=w"}, "matches no impression"),
        ({"accounts": None, "trait": "viewer>1"}, "compares numbers"),
        ({"accounts": None, "follows": {"follower": ["v"], "followed": ["a"]}}, "--accounts"),
        ({"unlisted": "negative"}, "--prevalence"),
        ({"prevalence": 5}, "from 0 to 1"),
        ({"prevalence": float("nan")}, "from 0 to 1"),
        ({"prevalence": [0.1, 0.2]}, "one prevalence for each"),
        ({"window": "90m"}, "not a multiple"),
        ({"step": "0"}, "at least 1s"),
        ({"step": "soon"}, "not a duration"),
    ],
)
def test_what_cannot_be_measured_is_refused(options, message):
    with pytest.raises(feedskew.FeedskewError, match=message):
        window(**{"trait": "party=R", "accounts": ACCOUNTS} | options)
