import json
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from feedskew import FeedskewError
from streams.relay.sorting import Sorter
from tests.streams.collect.conftest import invoke

PAGE = {"viewer": "user.id", "author": "page.posts[].by.id", "via": "page.posts[].shared.by"}


def sort(records, columns=None, **options):
    values = [one if isinstance(one, bytes | None) else json.dumps(one).encode() for one in records]
    sent = [SimpleNamespace(value=value, timestamp=5) for value in values]
    return Sorter(columns or {}, **options).sort(sent)


def mapped(record, columns=None, **options):
    done = sort([record], columns, **options)
    assert not done.unmappable
    return json.loads(done.values[0])


def test_a_page_keeps_its_order_and_only_what_is_named():
    posts = [{"by": {"id": 2**63}, "shared": None, "text": "x"}, {"shared": {"by": "b"}, "post": 1}]
    record = {"user": {"id": 7, "ip": "x", "a.b": "A/B"}, "page": {"posts": posts}, "arm": False}
    assert mapped(record, PAGE, feed=["arm", r"user.a\.b", "gone"]) == {
        **{"time": 5, "viewer": 7, "feed": r"false/A\/B/unknown"},
        "items": [{"author": 2**63}, {"via": "b", "post": 1}],
    }


def test_a_null_item_keeps_its_place():
    record = {"user": {"id": 7}, "page": {"posts": [None, {"by": None}, {"by": {"id": "a"}}]}}
    assert mapped(record, PAGE)["items"] == [{}, {}, {"author": "a"}]


def test_other_shapes():
    head = {"time": 1, "viewer": "ann"}
    for wire in (head | {"author": "a", "via": "b"}, head | {"items": [{"post": "at://a/b/c"}]}):
        assert mapped(wire | {"text": "x"}) == wire
    assert mapped(head | {"ids": [1, 2]}, {"author": "ids[]"})["items"] == [
        {"author": 1},
        {"author": 2},
    ]
    nested = head | {"post": {"by": "a"}, "session": {}, "items": 3}
    columns = {"author": "post.by", "session": "", "items": "", "a b": "viewer"}
    assert mapped(nested, columns) == head | {"author": "a", "a b": "ann"}
    paged = head | {"rows": [{"author": "a", "source": "ads"}]}
    assert mapped(paged, {"items": "rows"}, feed=["rows[].source"])["items"] == [
        {"author": "a", "feed": "ads"}
    ]


@pytest.mark.parametrize(
    ("record", "words"),
    [
        (b"private {", "not one JSON object"),
        (b'{"user": {"id": "\xff"}}', "not one JSON object"),
        (b'{"x":' + b"[" * 100_000, "not one JSON object"),
        (None, "not one JSON object"),
        ({"user": "private"}, "at `$.user`"),
        ({"user": {"id": 1.5}}, "whole number at user.id"),
        ({"user": {"id": 1}}, "no list at page.posts"),
        ({"user": {"id": 1}, "page": {"posts": [{"writer": "private"}]}}, "page.posts[].by.id"),
        ({"user": {"id": 1}, "page": {"posts": [{"by": {"id": "x" * 10**6}}]}}, "1,000,000 bytes"),
    ],
    ids=range(9),
)
def test_the_cause_is_given_and_the_record_is_not_quoted(record, words):
    ((_, cause),) = sort([record], PAGE).unmappable
    assert words in cause
    assert "private" not in cause


@given(
    st.recursive(
        st.none() | st.booleans() | st.integers() | st.text(max_size=2),
        lambda inner: (
            st.lists(inner, max_size=2)
            | st.dictionaries(st.sampled_from(["user", "id", "page", "posts", "by"]), inner)
        ),
        max_leaves=6,
    )
)
def test_any_record_has_one_outcome(record):
    assert sort([record], PAGE, share=0.5).outcomes.total() == 1


def test_a_sample_is_of_whole_viewers_and_stable():
    records = [{"viewer": spell(n), "author": "a"} for n in range(4000) for spell in (int, str)]
    tenth, half = (sort(records, share=share).keys for share in (0.1, 0.5))
    assert tenth[::2] == tenth[1::2]
    assert {*tenth} < {*half}
    assert (len(tenth) / 8000, len(half) / 8000) == pytest.approx((0.1, 0.5), abs=0.02)
    assert tenth[:6:2] == [b"18", b"29", b"47"]  # another hash would change users' samples


def test_other_events_are_skipped_whatever_their_shape():
    good = {"event": {"kind": 3}, "viewer": "ann", "author": "a"}
    done = sort([good, {"event": {"kind": 4}, "viewer": {}}, {}], where={"event.kind": "3"})
    assert +done.outcomes == {"relayed": 1, "not matching --where": 2}


@pytest.mark.parametrize(
    ("columns", "options", "words"),
    [
        ({"viewer": "user..id"}, {}, "not a path"),
        ({"viewer": "rows[].id"}, {}, "the page's"),
        ({"author": "a[].id", "via": "b[].id"}, {}, "one list"),
        ({"author": "a.id", "via": "a"}, {}, "disagree on whether a is"),
        ({"author": "a[].id", "via": "a.id"}, {}, "disagree on whether a is"),
        ({"feed": "a"}, {"feed": ["b"]}, "not both"),
        ({}, {"share": 10}, "0.01"),
        ({}, {"where": {"rows[].a": "1"}}, "outside the page"),
    ],
)
def test_bad_options(columns, options, words):
    with pytest.raises(FeedskewError, match=words):
        Sorter(columns, **options)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--where", "type=home", "--where", "type=search"], "cannot have two values"),
        (["--column", "=user.id"], "NAME=PATH"),
        (["--where", "type"], "PATH=VALUE"),
    ],
)
def test_bad_pairs_are_refused_before_connecting(options, words):
    invoke("relay", "--from", "served", *options, fails=words)
