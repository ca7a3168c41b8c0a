"""What an experiment compares."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from numbers import Integral, Real
from typing import Any, Self

from monitors.errors import FeedskewError
from replay.rankers.base import Ranker, Setup
from replay.rankers.calibrated import base_ranker
from replay.rankers.registry import RANKERS, make_ranker

ALL = 1 << 31
"""The length of a feed that is read to its end."""

PREVALENCES = (0.05, 0.10, 0.50)
RHOS = tuple(step / 20 for step in range(12))
_LEARNED, _NEURAL = ("nmf", "logistic", "ncf", "wide-deep"), ("ncf", "wide-deep")


@dataclass(frozen=True, kw_only=True)
class Design:
    rankers: Sequence[str] = ()
    """With none, every built-in ranker that can run."""
    lengths: Sequence[int | str] = (10, 50, 100, "all")
    prevalence: Sequence[float] = ()
    rho: Sequence[float] = ()
    seed: int = 0
    base: str = Setup.base
    tolerance: float = Setup.tolerance
    target: str = "prevalence"
    every_day: bool = False
    min_candidates: int = 10

    @classmethod
    def of(cls, **options: Any) -> Self:
        """A list may be given as one value, as text with commas, or as several of either."""
        for name in options.keys() & {"rankers", "lengths", "prevalence", "rho"}:
            given = () if options[name] is None else options[name]
            values = (
                given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
            )
            parts = [part.strip() for value in values for part in str(value).split(",")]
            try:
                options[name] = [*map(float, parts)] if name in ("prevalence", "rho") else parts
            except ValueError:
                raise FeedskewError(
                    f"--{name} takes numbers, as in 0.05,0.1; not {','.join(parts)!r}."
                ) from None
        return cls(**options)

    def __post_init__(self) -> None:
        if not self.depths:
            raise FeedskewError("--lengths is empty. Write it as in 10,50,all.")
        for share in (own for own in self.prevalence if not 0 <= own <= 1):
            raise FeedskewError(f"--prevalence is a share, as in 0.05 for 5%; not {share:g}.")
        for rho in (own for own in self.rho if not -1 <= own <= 1):
            raise FeedskewError(f"--rho is a correlation, from -1 to 1; not {rho:g}.")
        if self.target not in ("prevalence", "follows"):
            raise FeedskewError(f"--target is prevalence or follows; not {self.target!r}.")
        if not isinstance(self.tolerance, Real) or not 0 <= self.tolerance < math.inf:
            raise FeedskewError(f"--tolerance is a number of authors; not {self.tolerance!r}.")
        wholes = {"--seed": (self.seed, 0), "--min-candidates": (self.min_candidates, 1)}
        for name, (value, least) in wholes.items():
            if not isinstance(value, Integral) or value < least:
                raise FeedskewError(f"{name} is a whole number, {least} or more; not {value!r}.")

    @cached_property
    def depths(self) -> list[int]:
        """The lengths as ascending numbers."""
        return sorted({_depth(str(length).strip().lower()) for length in self.lengths})

    def named_rankers(self, setup: Setup) -> dict[str, Ranker]:
        """The base and those asked for, which is all that can be known before reading posts."""
        base = {self.base: base_ranker(setup)}
        return base | {name: make_ranker(name, setup) for name in self.rankers if name not in base}

    def compared(self, has_reposts: bool) -> list[str]:
        if self.rankers:
            return [*dict.fromkeys(self.rankers)]
        has_extra = find_spec("jax") and find_spec("optax")
        unfit = _LEARNED if not has_reposts else () if has_extra else _NEURAL
        return [name for name in RANKERS if name not in unfit]


def length_text(depth: int) -> str:
    return "all" if depth == ALL else str(depth)


def _depth(text: str) -> int:
    if text == "all":
        return ALL
    if text.isdecimal() and len(text) < 10 and int(text):
        return int(text)
    raise FeedskewError(f"--lengths takes numbers of posts, or all, as in 10,50,all; not {text!r}.")
