"""What an experiment compares."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from typing import Any, Self

from monitors.errors import FeedskewError
from offline.options import listed, require_count, require_tolerance
from replay.rankers.base import Ranker, Setup
from replay.rankers.calibrated import base_ranker
from replay.rankers.registry import (
    LEARNED,
    NEURAL,
    RANKERS,
    make_ranker,
    ranker_names,
    require_ranker,
)

ALL = 1 << 31
"""The length of a feed that is read to its end."""

PREVALENCES = (0.05, 0.10, 0.50)
RHOS = tuple(step / 20 for step in range(12))
_LISTS = {"rankers": str, "lengths": str, "prevalence": float, "rho": float}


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
        """From options as users give them."""
        for name, kind in _LISTS.items():
            if name in options:
                options[name] = listed(name, options[name], kind)
        options["rankers"] = ranker_names(options.get("rankers", ()))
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
        require_ranker(self.base)
        require_tolerance(self.tolerance)
        require_count("seed", self.seed, 0)
        require_count("min-candidates", self.min_candidates, 1)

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
        unfit = LEARNED if not has_reposts else () if has_extra else NEURAL
        return [name for name in RANKERS if name not in unfit]


def length_text(depth: int) -> str:
    return "all" if depth == ALL else str(depth)


def _depth(text: str) -> int:
    if text == "all":
        return ALL
    if text.isdecimal() and len(text) < 10 and int(text):
        return int(text)
    raise FeedskewError(f"--lengths takes numbers of posts, or all, as in 10,50,all; not {text!r}.")
