"""How eager drift alerts are."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from monitors.errors import FeedskewError

MIN_EFFECTS = {"blocal": 0.01, "impression_share": 0.01, "gini": 0.01, "illusion_share": 0.05}


@dataclass(frozen=True)
class DriftSettings:
    baseline: str | None = None
    false_alarms: float = 1.0
    """The most that one series may raise in a year."""
    min_effects: Mapping[str, float] = field(default_factory=dict)
    min_viewers: int = 10

    def __post_init__(self) -> None:
        if not 0 < self.false_alarms <= 365:
            raise FeedskewError("--false-alarms is a number for each year, above 0 and up to 365.")
        if self.min_viewers < 2:
            raise FeedskewError("--min-viewers is at least 2.")
        for measure, effect in self.min_effects.items():
            if measure not in MIN_EFFECTS or not 0 < effect < 1:
                raise FeedskewError(
                    f"--min-effect takes one of {', '.join(MIN_EFFECTS)} and a size between 0 "
                    "and 1, as in blocal=0.02."
                )

    def min_effect(self, measure: str) -> float:
        measure = "blocal" if measure == "author_share" else measure
        return self.min_effects.get(measure, MIN_EFFECTS[measure])
