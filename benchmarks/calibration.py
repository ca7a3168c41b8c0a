"""How often an audit's intervals cover the truth, and its tests find what is not there.

A population of viewers goes through a real audit. Small groups are then drawn from it, so the
truth is the population's own mean.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import signal, special

from feedskew import audit
from monitors.arrays import Floats
from offline.audit.inference import interval_of
from offline.audit.settings import AuditSettings
from offline.statistics import Sample, difference, level
from offline.statistics.correlations import correlation

_DAY_MS = 86_400_000
_AUTHORS, _FOLLOWS, _READ_A_DAY = 2000, 60, 30
_MISSING = 0.2


@dataclass(frozen=True)
class Population:
    """Each viewer reads two feeds that do not differ, and has a taste that lasts and drifts."""

    share: float = 0.35
    """Of the impressions with the trait, for the middle viewer."""
    taste: float = 0.5
    """The deviation between viewers, in log odds."""
    viewers: int = 2000
    days: int = 21
    draws: int = 4000

    @cached_property
    def means(self) -> list[pa.Table]:
        """For each feed, a row for each viewer."""
        random = np.random.default_rng(0)
        feed, viewer, day = np.nonzero(random.random((2, self.viewers, self.days)) > _MISSING)
        lasting = random.normal(0, self.taste, self.viewers)[viewer]
        in_feed, drift = random.normal(0, self.taste / 2, (2, 2, self.viewers))[:, feed, viewer]
        odds = lasting + in_feed + drift * day / self.days + random.normal(0, 0.2, len(day))
        chance = special.expit(special.logit(self.share) + odds)[:, None]
        shape = len(day), _READ_A_DAY
        focus = random.uniform(1, 2.5, self.viewers)[viewer, None]
        favourite = (random.random(shape) ** focus * _FOLLOWS / 2).astype(int)
        author = 2 * (favourite + viewer[:, None]) % _AUTHORS + (random.random(shape) < chance)
        follower = np.arange(self.viewers).repeat(_FOLLOWS)
        tables = audit(
            {
                "time": (day * _DAY_MS // 1000).repeat(_READ_A_DAY),
                "viewer": viewer.repeat(_READ_A_DAY),
                "feed": feed.repeat(_READ_A_DAY),
                "author": author.ravel(),
            },
            trait="odd=1",
            accounts={"account": np.arange(_AUTHORS), "odd": np.arange(_AUTHORS) % 2},
            follows={
                "follower": follower,
                "followed": (2 * follower + np.arange(len(follower)) % _FOLLOWS) % _AUTHORS,
            },
        )
        return [tables["viewer_means"].filter(pc.field("feed") == name) for name in "01"]

    def coverage(self, measure: str, viewers: int, interval: str = "t") -> float:
        """Of the draws that give an interval. `plain` is Student's t whatever the measure."""
        values, random = self._values(measure)[0], np.random.default_rng(1)
        truth, covered = np.nanmean(values), []
        for _ in range(self.draws // (10 if interval == "bootstrap" else 1)):
            sample = Sample.in_order(random.choice(values, viewers))
            if interval == "plain":
                found = level(sample)
            else:
                found = interval_of(measure, sample, AuditSettings(interval=interval))
            if found.low is not None and found.high is not None:
                covered.append(found.low <= truth <= found.high)
        return float(np.mean(covered))

    def false_positives(self, measure: str, viewers: int, shared: int) -> float:
        """The share of tests under 0.05, where two groups have `shared` viewers in common."""
        values, random, found = self._values(measure), np.random.default_rng(2), []
        for _ in range(self.draws):
            drawn = random.choice(self.viewers, 2 * viewers - shared, replace=False)
            groups = zip((drawn[:viewers], drawn[-viewers:]), random.permutation(2), strict=True)
            test = difference(*(Sample.of(own, values[feed, own]) for own, feed in groups))
            found += [] if test.p_value is None else [test.p_value < 0.05]
        return float(np.mean(found))

    def _values(self, measure: str) -> Floats:
        return np.array([np.asarray(feed[measure], float) for feed in self.means])


def correlation_coverage(days: int, memory: float, draws: int = 4000) -> float:
    """For two unrelated series, each of which keeps a share of the day before."""
    noise = np.random.default_rng(3).normal(size=(draws, 2, days + 50))
    found = [correlation(*pair) for pair in signal.lfilter([1], [1, -memory], noise)[..., 50:]]
    return float(np.mean([c.low <= 0 <= c.high for c in found if c.low and c.high]))


def _lines() -> Iterator[str]:
    """Each cell gives the range over three populations."""
    populations = [Population(0.35, 0.5), Population(0.25, 0.5), Population(0.5, 0.25)]
    measures = ["blocal", "impression_share", "illusion_share", "gini", "gini_follows"]
    measures += ["gini_at_depth", "blocal_slope", "gini_slope"]
    others = [("illusion_share", "plain"), ("blocal", "bootstrap")]
    yield "| Intervals that cover the truth | 4 viewers | 12 viewers |"
    for measure, interval in [*((measure, "t") for measure in measures), *others]:
        cells = [[p.coverage(measure, n, interval) for p in populations] for n in (4, 12)]
        yield f"| `{measure}`, {interval} | {' | '.join(map(_range, cells))} |"
    designs = [(4, 0), (4, 4), (4, 2), (12, 0), (12, 12), (12, 6)]
    yield f"| Under 0.05 | {' | '.join(f'{n} viewers, {shared} shared' for n, shared in designs)} |"
    for measure in measures:
        cells = [[p.false_positives(measure, *design) for p in populations] for design in designs]
        yield f"| `{measure}` | {' | '.join(map(_range, cells))} |"
    covered = [correlation_coverage(days, memory) for days in (14, 60) for memory in (0, 0.6)]
    yield f"Correlations cover {_range(covered)}."


def _range(shares: list[float]) -> str:
    return f"{100 * min(shares):.1f} to {max(shares):.1%}"


if __name__ == "__main__":
    for line in _lines():
        print(line, flush=True)
