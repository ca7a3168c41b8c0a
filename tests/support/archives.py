"""A small made-up archive, and rankers for tests to plug in."""

from typing import ClassVar

import numpy as np
import pandas as pd

# A week in which New York's clocks go forward.
START = pd.Timestamp("2024-03-07T00:00:00Z")


def archive(seed=0, accounts=60, viewers=12, days=6, posts=1500):
    """Posts in no order, follows, and accounts, some of which have no label."""
    random = np.random.default_rng(seed)
    ids, fame = np.array([f"u{n}" for n in range(accounts)]), 1 / np.arange(2, accounts + 2)
    follower = random.choice(ids[-viewers:], viewers * 40)
    followed = random.choice(ids, len(follower), p=fame / fame.sum())
    origin = random.choice(ids, posts).astype(object)
    origin[random.random(posts) < 0.6] = None
    seconds = random.choice(days * 86_400, posts, replace=False)
    return {
        "posts": pd.DataFrame(
            {
                "time": START + pd.to_timedelta(seconds, "s"),
                "author": random.choice(ids, posts),
                "post": np.arange(posts),
                "reposts": random.geometric(0.2, posts) - 1,
                "repost_of": origin,
                "quality": random.normal(size=posts),
            }
        ),
        "follows": pd.DataFrame({"follower": follower, "followed": followed}),
        "accounts": pd.DataFrame(
            {"account": ids, "party": random.choice(["R", "D", ""], accounts, p=[0.3, 0.6, 0.1])}
        ),
    }


def as_options(tables, folder):
    for name, table in tables.items():
        table.to_csv(folder / f"{name}.csv", index=False)
    return [f"--{name}={folder / name}.csv" for name in tables]


class Spy:
    """Records, each time it scores, the time and all that it had been taught."""

    calls: ClassVar[list] = []

    def __init__(self, setup):
        self.ids, self.taught = np.array(setup.ids.to_pylist()), []

    def learn(self, feedback):
        viewers, authors = self.ids[feedback.viewer], self.ids[feedback.author]
        self.taught += zip(viewers, authors, feedback.engaged, strict=True)

    def score(self, sessions):
        self.calls.append((set(sessions.time_ms.tolist()), sorted(self.taught)))
        return np.ones(len(sessions.post))


class PickingSpy(Spy):
    def score(self, sessions):
        return np.ones(len(sessions.post))

    def pick(self, sessions, scores, length, exposure):
        return super().score(sessions)
