"""Intervals and tests. The independent unit is the viewer: each gives one value to a sample."""

from offline.statistics.differences import Difference, compare_all, difference, holm
from offline.statistics.levels import Level, Sample, bootstrap_level, level, share_level

__all__ = [
    "Difference",
    "Level",
    "Sample",
    "bootstrap_level",
    "compare_all",
    "difference",
    "holm",
    "level",
    "share_level",
]
