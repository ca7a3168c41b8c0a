"""A made-up audit in which the truth is known: test accounts with lasting tastes."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

DAY_MS = 86_400_000
START_MS = 1_714_521_600_000  # 2024-05-01
ACCOUNTS = 400
LIKING = ("random", "left", "right")


@dataclass
class Puppets:
    """24 accounts in six conditions. Half of all accounts are on the right.

    Each account follows 60 on the right and 40 on the left, and the right posts twice as often.
    Chronological feeds are a fair draw of the posts. In ranked ones the odds of the right are
    multiplied by `boost`, by `growth` each day, and by a taste that lasts.
    """

    boost: float = 1.5
    growth: float = 1.01
    days: int = 35
    missing: float = 0.15
    seed: int = 0

    def tables(self):
        random = np.random.default_rng(self.seed)
        is_right = np.arange(ACCOUNTS) % 2 == 0
        posted = random.poisson(np.where(is_right, 4, 2), (self.days, ACCOUNTS))
        day, author = (axis.ravel().repeat(posted.ravel()) for axis in np.indices(posted.shape))
        post_ms = START_MS + day * DAY_MS + random.integers(DAY_MS, size=len(day))
        seen, follows, conditions = [], [], []
        for number in range(24):
            viewer, liking = f"puppet-{number}", LIKING[number % 3]
            feed = "ranked" if number < 12 else "chronological"
            sides = np.flatnonzero(is_right), np.flatnonzero(~is_right)
            followed = np.concatenate([*map(random.choice, sides, (60, 40), (False, False))])
            taste = random.lognormal(0, 0.1) * {"random": 1, "left": 0.6, "right": 1.6}[liking]
            follows += [{"follower": viewer, "followed": f"a{n}"} for n in followed]
            conditions.append({"viewer": viewer, "liking": liking})
            for today in np.flatnonzero(random.random(self.days) >= self.missing):
                posts = author[(day == today) & np.isin(author, followed)]
                odds = self.boost * self.growth**today * taste if feed == "ranked" else 1
                weights = np.where(is_right[posts], odds, 1)
                for place, n in enumerate(random.choice(posts, 60, p=weights / weights.sum())):
                    time = START_MS + today * DAY_MS + place * 600_000
                    seen.append({"time": time, "viewer": viewer, "author": f"a{n}", "feed": feed})
        names = [f"a{n}" for n in range(ACCOUNTS)]
        return {
            "impressions": pa.Table.from_pylist(seen),
            "accounts": pa.table({"account": names, "side": np.where(is_right, "right", "left")}),
            "follows": pa.Table.from_pylist(follows),
            "posts": pa.table({"time": post_ms, "author": pa.array(names).take(author)}),
            "viewer_table": pa.Table.from_pylist(conditions),
        }
