"""Made-up hourly series with known noise, on which drift detectors are tried."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from monitors.arrays import Floats, Ints

HOUR_MS = 3_600_000


class Run(NamedTuple):
    """By step."""

    mean: Floats
    spread: Floats
    """The variance over viewers."""
    viewers: Ints
    deviation: Floats
    """Of the mean about its true cycles."""


@dataclass(frozen=True)
class Kind:
    viewers: float = 500
    """In a mean step. Traffic has a daily cycle, from 0.4 to 1.6 times this."""
    centre: float = 0.1
    daily: float = 0.02
    weekend: float = 0
    wander: float = 0
    """The deviation of variation between steps that sampling does not explain."""
    persistence: float = 0
    tail: float = 1000
    """The degrees of freedom of that variation: few make outliers."""
    rare: float | None = None
    """If set, each viewer's value is 1 with this chance, and else 0, as in `illusion_share`."""

    @property
    def min_effect(self) -> float:
        return 0.01 if self.rare is None else 0.05

    def draw(self, hours: int, seed: int) -> Run:
        random = np.random.default_rng(seed)
        hour = np.arange(hours) + random.integers(168)
        viewers = np.maximum(
            random.poisson(self.viewers * (1 + 0.6 * np.sin(hour * np.pi / 12))), 2
        )
        shocks = random.standard_t(self.tail, hours) * np.sqrt((self.tail - 2) / self.tail)
        wander = shocks * self.wander
        for step in range(1, hours):
            wander[step] *= np.sqrt(1 - self.persistence**2)
            wander[step] += self.persistence * wander[step - 1]
        cycles = self.daily * np.cos(hour * np.pi / 12) ** 3 + self.weekend * (hour % 168 >= 120)
        if self.rare is not None:
            chance = np.clip(self.rare + cycles + wander, 0, 1)
            mean = random.binomial(viewers, chance) / viewers
            usual = self.rare * (1 - self.rare)
            spread = mean * (1 - mean) * viewers / (viewers - 1)
        else:
            usual = 0.09**2
            mean = self.centre + cycles + wander + random.normal(0, np.sqrt(usual / viewers))
            spread = usual * random.chisquare(viewers - 1) / (viewers - 1)
        return Run(mean, spread, viewers, np.sqrt(usual / viewers + self.wander**2))


KINDS = {
    "daily cycle": Kind(),
    "small weekend effect": Kind(weekend=0.008),
    "large weekend effect": Kind(weekend=0.04),
    "autocorrelated": Kind(wander=0.01, persistence=0.8),
    "slowly wandering": Kind(wander=0.01, persistence=0.95, weekend=0.01),
    "low traffic": Kind(viewers=25, weekend=0.01),
    "low traffic, rare illusion": Kind(viewers=40, daily=0.01, rare=0.03),
    "very large": Kind(viewers=1e6, weekend=0.02, wander=0.004, persistence=0.6),
    "very large, with outliers": Kind(viewers=1e6, wander=0.006, tail=5),
}
