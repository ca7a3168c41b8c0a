"""How the user has asked for tables to be read, and what is worth telling of how they were."""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field
from zoneinfo import ZoneInfo

from monitors.errors import FeedskewError
from replay.readers.source import Renames


class Notes:
    """A table may be read more than once, so each count is kept under where it was made."""

    def __init__(self) -> None:
        self._counts: dict[str, dict[Hashable, int]] = defaultdict(dict)

    def add(self, sentence: str, where: Hashable = None, count: int = 1) -> None:
        """`{n}` in the sentence stands for the sum of its counts."""
        if count:
            self._counts[sentence][where] = count

    def sentences(self) -> list[str]:
        return [
            sentence.replace("{n}", f"{sum(counts.values()):,}")
            for sentence, counts in [*self._counts.items()]
        ]


@dataclass(frozen=True)
class Reading:
    renames: Renames = field(default_factory=dict)
    zone: ZoneInfo = field(default_factory=lambda: ZoneInfo("UTC"))
    time_format: str | None = None
    viewer: str | None = None
    viewer_from: str | None = None
    ids: str = "id"
    credit: str = "via"
    numeric: frozenset[str] = frozenset()
    """The columns that will be used as numbers."""
    notes: Notes = field(default_factory=Notes)

    def __post_init__(self) -> None:
        if self.ids not in ("id", "handle"):
            raise FeedskewError(f"--ids is id or handle; not {self.ids!r}.")
        if self.viewer_from not in (None, "folder", "file"):
            raise FeedskewError(f"--viewer-from is folder or file; not {self.viewer_from!r}.")
        if self.viewer and self.viewer_from:
            raise FeedskewError("Give --viewer or --viewer-from, not both.")
        if self.time_format and "%y" not in self.time_format.lower():
            raise FeedskewError(
                f"--time-format {self.time_format!r} has no year. Write it as for strptime, "
                "as in '%d/%m/%Y %H:%M'."
            )

    @property
    def by_handle(self) -> bool:
        return self.ids == "handle"
