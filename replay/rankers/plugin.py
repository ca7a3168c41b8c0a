"""A user's own ranker. It needs the right methods, and no base class."""

import importlib
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from monitors.arrays import Floats
from monitors.errors import FeedskewError
from replay.rankers.base import Ranker, Setup
from replay.rankers.batches import Exposure, Feedback, Feeds, Sessions
from replay.rankers.selection import as_gains, best_first


def load(name: str) -> Any:
    """What `module:name` refers to. The module may be in the working folder."""
    module, _, attribute = name.partition(":")
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        return getattr(importlib.import_module(module), attribute)
    except Exception as error:
        raise FeedskewError(
            f"Cannot load the ranker {name}: {type(error).__name__}: {error}. Name it as in "
            "my_rankers:Boosted, for Boosted in my_rankers.py in this folder or on PYTHONPATH."
        ) from error


class Plugin(Ranker):
    """Wraps a function of the sessions, or a class with `score`, and checks what it returns."""

    def __init__(self, setup: Setup, name: str, definition: Any) -> None:
        super().__init__(setup)
        self._name = name
        own = definition
        if isinstance(definition, type):
            takes_setup = definition.__init__ is not object.__init__  # type: ignore[misc]
            own = self._call(definition, *[setup] * takes_setup)
        self._score = getattr(own, "score", own)
        if not callable(self._score):
            raise self._fault("is neither a function nor a class with a score method")
        self._learn, self._pick = getattr(own, "learn", None), getattr(own, "pick", None)
        self.needs_reposts = self._learn is not None
        self.uses_trait = self._pick is not None
        self.columns = tuple(getattr(own, "columns", ()))

    def score(self, sessions: Sessions) -> Floats:
        return self._checked(sessions, self._call(self._score, sessions))

    def pick(
        self, sessions: Sessions, scores: Floats, length: int, exposure: Exposure | None = None
    ) -> Feeds:
        """A plug-in picks by giving new scores, so that every feed is well formed."""
        if self._pick:
            adjusted = self._call(self._pick, sessions, scores.copy(), length, exposure)
            scores = self._checked(sessions, adjusted)
        return best_first(sessions, scores, length)

    def learn(self, feedback: Feedback) -> None:
        if self._learn:
            self._call(self._learn, feedback)

    def _checked(self, sessions: Sessions, result: Any) -> Floats:
        scores = self._call(np.ascontiguousarray, result, np.float64)
        if scores.shape != sessions.post.shape:
            raise self._fault(
                f"gave {scores.size:,} scores in the shape {scores.shape} for "
                f"{len(sessions.post):,} candidates. Return one number for each"
            )
        if np.isinf(scores).any():
            raise self._fault("gave an infinite score. Use NaN to put a candidate last")
        return as_gains(sessions, scores)

    def _call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return function(*arguments)
        except Exception as error:
            raise self._fault(f"failed with {type(error).__name__}: {error}") from error

    def _fault(self, what: str) -> FeedskewError:
        return FeedskewError(f"The ranker {self._name} {what}.")
