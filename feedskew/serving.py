"""The two mitigations for a serving path: one request's candidates in, an order out."""

import math
from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np
import pyarrow as pa

from monitors.arrays import Floats, Ints
from monitors.errors import FeedskewError
from replay.rankers import calibrated as planning
from replay.rankers import minimize_rho as balancing
from replay.rankers.base import Setup
from replay.rankers.batches import UNLABELLED, Exposure, Labels, Numbers, Posts, Sessions
from replay.rankers.every_prefix import LEAST_TOLERANCE, calibrate_every_prefix
from replay.rankers.selection import as_gains

_LARGEST_NUMBER = 1e150


def calibrated(
    scores: Any,
    labels: Any,
    target: float,
    *,
    length: int | None = None,
    authors: Any = None,
    seen: Mapping[Any, Any] | None = None,
    tolerance: float = Setup.tolerance,
) -> Ints:
    """The candidates to show, as indices in order, with a `target` share of positive authors.

    `scores`, `labels` and `authors` are lists or arrays, by candidate. A higher score is better,
    and of equal ones the earlier leads. A label is true, false, or None or NaN if unknown. Without
    `authors`, each candidate has its own. `seen` has the label of each author whom the viewer has
    already seen in the window. `tolerance` is in authors.

    With a `length`, that many are chosen, and balanced as a whole. Without one, all are ordered
    so that the feed is in balance wherever the viewer stops, which costs more in score.

    >>> calibrated([9, 8, 7, 6, 5, 4], [1, 1, 1, 0, 0, 0], target=0.25, length=4).tolist()
    [0, 3, 4, 5]
    """
    values = _numbers(scores, "scores")
    if not isinstance(target, Real) or not 0 <= float(target) <= 1:
        raise FeedskewError(f"target is a share from 0 to 1, such as 0.1; not {target!r}.")
    if not isinstance(tolerance, Real) or not 0 <= float(tolerance) < math.inf:
        raise FeedskewError(f"tolerance is a number of authors, 0 or more; not {tolerance!r}.")
    if length is None and tolerance < LEAST_TOLERANCE:
        raise FeedskewError(
            f"No order keeps every start of a feed within {tolerance} authors. Give a length, or "
            f"a tolerance of at least {LEAST_TOLERANCE}."
        )
    if seen is not None and not isinstance(seen, Mapping):
        raise FeedskewError("seen maps each author to a label, as in {'ann': True}.")
    author, by_author = _authors(authors, _labels(labels, len(values)), seen or {})
    session, known = _session(author[: len(values)]), author[len(values) :]
    exposure = Exposure(by_author, np.array([float(target)]), np.array([0, len(known)]), known)
    calibrate = calibrate_every_prefix if length is None else planning.calibrate
    gains = as_gains(session, values)
    return calibrate(session, gains, _length(length, len(values)), exposure, tolerance).picks


def minimize_rho(followers: Any, labels: Any, *, length: int, seed: int | None = None) -> Ints:
    """`length` candidates, as indices in random order, chosen by MinimizeRho (Bartley 2024).

    `followers` and `labels` are those of each candidate's author. The same `seed` gives the same
    order; without one, each call draws its own.

    >>> sorted(minimize_rho([900, 800, 10, 20], [1, 0, 0, 0], length=2, seed=1).tolist())
    [0, 1]
    """
    counts = _numbers(followers, "followers")
    if counts.min(initial=0) < 0:
        raise FeedskewError("followers has a negative count. Give each author's follower count.")
    if seed is not None and (not isinstance(seed, Integral) or seed < 0):
        raise FeedskewError(f"seed is a whole number, 0 or more; not {seed!r}.")
    session = _session(np.arange(len(counts), dtype=np.int32))
    sides, length = _labels(labels, len(counts)), _length(length, len(counts))
    return balancing.minimize_rho(session, counts, length, sides, seed).picks


def _session(author: Numbers) -> Sessions:
    """Ties go to the newer post, so the first candidate is made the newest."""
    size = len(author)
    posts = Posts(np.zeros(size, np.int64), author[::-1])
    newest_first = np.arange(size - 1, -1, -1, dtype=np.int32)
    viewer, time_ms = np.zeros(1, np.int32), np.zeros(1, np.int64)
    return Sessions(viewer, time_ms, np.array([0, size]), newest_first, posts)


def _length(length: int | None, candidates: int) -> int:
    if length is not None and (not isinstance(length, Integral) or length < 0):
        raise FeedskewError(f"length is a whole number of posts; not {length!r}.")
    return candidates if length is None else min(int(length), candidates)


def _floats(values: Any, name: str) -> Floats:
    try:
        array = np.array(values, np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise FeedskewError(f"{name} must be a list or array of numbers: {error}.") from None
    if array.ndim != 1:
        raise FeedskewError(f"{name} must be a flat list or array, with one value a candidate.")
    return array


def _numbers(values: Any, name: str) -> Floats:
    array = _floats(values, name)
    for index in np.flatnonzero(~(abs(array) < _LARGEST_NUMBER))[:1]:
        raise FeedskewError(f"{name}[{index}] is {array[index]}. Give each a finite number.")
    return array


def _labels(values: Any, size: int, name: str = "labels") -> Labels:
    array = _floats(values, name)
    if len(array) != size:
        raise FeedskewError(f"There are {len(array):,} labels for {size:,} candidates.")
    unknown = np.isnan(array)
    for index in np.flatnonzero((array != 0) & (array != 1) & ~unknown)[:1]:
        raise FeedskewError(f"{name} holds {array[index]:g}. A label is true, false or None.")
    return np.where(unknown, UNLABELLED, array).astype(np.int8)


def _authors(authors: Any, labels: Labels, seen: Mapping[Any, Any]) -> tuple[Numbers, Labels]:
    """The number of each candidate's author and then of each one seen; and each number's label."""
    size = len(labels)
    labels = np.concatenate([labels, _labels([*seen.values()], len(seen), "seen")])
    if authors is None:
        return np.arange(len(labels), dtype=np.int32), labels
    try:
        ids = pa.chunked_array([authors]).combine_chunks() if size else pa.array([*seen])[:0]
        if pa.types.is_dictionary(ids.type):
            ids = ids.dictionary_decode()
        ids = pa.concat_arrays([ids, pa.array([*seen], ids.type)])
        numbers = ids.dictionary_encode().indices
    except (pa.ArrowException, TypeError, ValueError, OverflowError) as error:
        raise FeedskewError(f"authors and seen need ids of one kind: {error}.") from None
    if len(ids) != len(labels) or ids.null_count:
        raise FeedskewError(f"authors needs an id for each of the {size:,} candidates.")
    author, by_author = np.array(numbers, np.int32), np.empty_like(labels)
    by_author[author] = labels
    for index in np.flatnonzero(by_author[author] != labels)[:1]:
        raise FeedskewError(f"The author {ids[index].as_py()!r} has two labels. Give each one.")
    return author, by_author
