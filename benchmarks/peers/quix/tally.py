"""The sliding window of one partition, as in java/, for the Quix Streams peer."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

# Shares are summed as integers, so that taking one out leaves no trace.
_ONE = 1 << 40


class Viewer:
    __slots__ = ("counts", "impressions", "labelled", "levels", "positive", "squares")

    def __init__(self) -> None:
        self.counts: dict[str, int] = {}
        self.levels = [0]
        """At k, how many authors were seen more than k times."""
        self.impressions = self.squares = self.labelled = self.positive = 0

    def count(self, authors: list[str], labels: Mapping[str, bool], sign: int) -> None:
        counts, levels = self.counts, self.levels
        for author in authors:
            if sign > 0:
                level = counts.get(author, 0)
                counts[author] = level + 1
                if level == len(levels):
                    levels.append(0)
            elif level := counts.pop(author) - 1:
                counts[author] = level
            self.squares += 2 * sign * levels[level] + 1
            levels[level] += sign
            if not level and (label := labels.get(author)) is not None:
                self.labelled += sign
                self.positive += sign * label
        self.impressions += sign * len(authors)


class Feed:
    def __init__(self, labels: Mapping[str, bool]) -> None:
        self.viewers: dict[str, Viewer] = defaultdict(Viewer)
        self._labels = labels
        self._labelled = self._shares = self._ginis = self._illusions = 0

    def count(self, name: str, authors: list[str], sign: int) -> None:
        """With a sign of -1, takes the impressions out."""
        viewer = self.viewers[name]
        if viewer.impressions:
            self._contribute(viewer, -1)
        viewer.count(authors, self._labels, sign)
        if viewer.impressions:
            self._contribute(viewer, 1)
        else:
            del self.viewers[name]

    def sums(self) -> Iterable[float]:
        shares, ginis = self._shares / _ONE, self._ginis / _ONE
        return len(self.viewers), self._labelled, shares, ginis, self._illusions

    def _contribute(self, viewer: Viewer, sign: int) -> None:
        evenness = _ONE * viewer.squares // (viewer.levels[0] * viewer.impressions)
        self._ginis += sign * (_ONE - evenness)
        if viewer.labelled:
            self._labelled += sign
            self._shares += sign * (_ONE * viewer.positive // viewer.labelled)
            self._illusions += sign * (2 * viewer.positive > viewer.labelled)
