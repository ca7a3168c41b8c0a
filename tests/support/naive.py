"""The measures, straight from their definitions. It shares no code with the product."""

import math
import statistics
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import UTC, datetime


@dataclass
class Naive:
    """Times are in milliseconds. A trait is a column that is positive where it holds "yes"."""

    window: int
    step: int
    grace: int = 0
    traits: tuple = ()
    accounts: dict | None = None
    follows: list = field(default_factory=list)
    prevalence: tuple = ()

    def streamed(self, rows):
        """Each row with the end of the first window that is open as it comes."""
        highest, arrived = -math.inf, []
        for row in rows:
            highest = max(highest, row["time"])
            arrived.append(row | {"open": self.end_after(highest - self.grace)})
        return arrived

    def end_after(self, time):
        return (time // self.step + 1) * self.step

    def outcome(self, row):
        author = row.get("via") or row.get("author")
        if row["time"] < row.get("open", 0) - self.window:
            return "expired"
        if not author:
            return "no_author"
        if row.get("promoted"):
            return "promoted"
        if author == row["viewer"]:
            return "own_post"
        return "late" if self.end_after(row["time"]) < row.get("open", 0) else "counted"

    def tables(self, rows, last_end=None):
        """The window rows and the viewer rows."""
        last_end = last_end or max(self.end_after(row["time"]) for row in rows)
        seen = defaultdict(lambda: defaultdict(list))
        for row in rows:
            if self.outcome(row) in ("counted", "late"):
                first = max(self.end_after(row["time"]), row.get("open", 0))
                for end in range(first, min(last_end, row["time"] + self.window) + 1, self.step):
                    seen[end, row.get("feed") or "default"][row["viewer"]].append(row)
        windows, viewers = [], []
        for (end, feed), by_viewer in sorted(seen.items()):
            for trait in self.traits or [None]:
                key = {
                    "window_end": datetime.fromtimestamp(end / 1000, UTC),
                    "feed": feed,
                    "trait": trait and f"{trait}=yes",
                }
                people = [self._viewer(name, its, trait) for name, its in by_viewer.items()]
                windows.append(key | self._window(people, trait))
                viewers += [key | without(person, "labelled") for person in people]
        return windows, viewers

    def _label(self, account, trait, row=None):
        cells = row if self.accounts is None else self.accounts.get(account)
        cell = (cells or {}).get(trait)
        return cell == "yes" if cell else None

    def _p(self, trait):
        if self.prevalence:
            return self.prevalence[self.traits.index(trait)]
        return mean(self._label(account, trait) for account in self.accounts or ())

    def _viewer(self, viewer, rows, trait):
        credited = [(row.get("via") or row["author"], row) for row in rows]
        impressions = [(author, self._label(author, trait, row)) for author, row in credited]
        counts = Counter(impressions)
        followed = {b for a, b in self.follows if a == viewer and b != viewer}
        unseen = followed - {author for author, _ in counts}
        share = mean(label for _, label in counts)
        return {
            "viewer": viewer,
            "impressions": len(rows),
            "labelled": sum(label is not None for _, label in impressions),
            "authors": len(counts),
            "author_share": share,
            "impression_share": mean(label for _, label in impressions),
            "blocal": minus(share, self._p(trait)),
            "illusion": None if share is None else share > 0.5,
            "gini": gini(counts.values()),
            "gini_follows": gini([*counts.values(), *[0] * len(unseen)]) if followed else None,
            "follow_share": mean(self._label(account, trait) for account in followed),
        }

    def _window(self, people, trait):
        def column(name):
            return [person[name] for person in people if person[name] is not None]

        p, blocals = self._p(trait), column("blocal")
        both = [v for v in people if None not in (v["author_share"], v["follow_share"])]
        error = statistics.stdev(blocals) / len(blocals) ** 0.5 if len(blocals) > 1 else None
        return {
            "viewers": len(people),
            "labelled_viewers": len(column("author_share")),
            "impressions": sum(column("impressions")),
            "coverage": trait and sum(column("labelled")) / sum(column("impressions")),
            "prevalence": p,
            "author_share": mean(column("author_share")),
            "impression_share": mean(column("impression_share")),
            "blocal": mean(blocals),
            "blocal_se": error,
            "abs_blocal": mean(map(abs, blocals)),
            "illusion_viewers": sum(column("illusion")),
            "illusion_share": mean(column("illusion")),
            "gini": mean(column("gini")),
            "gini_follows": mean(column("gini_follows")),
            "network_blocal": mean(v["follow_share"] - p for v in both),
            "feed_effect": mean(v["author_share"] - v["follow_share"] for v in both),
        }


def gini(counts):
    ranked = sorted(counts)
    n = len(ranked)
    return sum((2 * i - n - 1) * c for i, c in enumerate(ranked, 1)) / (n * sum(ranked))


def mean(values):
    known = [value for value in values if value is not None]
    return sum(known) / len(known) if known else None


def minus(a, b):
    return None if a is None or b is None else a - b


def without(row, *names):
    return {name: value for name, value in row.items() if name not in names}
