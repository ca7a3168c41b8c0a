"""Which records are relayed at all: `--where` and `--sample`."""

from collections.abc import Mapping
from hashlib import blake2b

import msgspec

from monitors.errors import FeedskewError
from streams.relay.paths import EACH, Path, Shape, compiled, parse_path

OTHER_EVENT, UNSAMPLED = "not matching --where", "outside the sample"


def value_text(value: object) -> str:
    """Text as it is, and anything else as JSON spells it."""
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()


def is_sampled(viewer: str, share: float) -> bool:
    """By a hash that has nothing to do with the partitioner's, so that partitions stay even."""
    return int.from_bytes(blake2b(viewer.encode(), digest_size=8).digest()) < share * 2**64


class Selection:
    """Reads only the fields that decide, since other events may have another shape."""

    def __init__(self, viewer: Path, where: Mapping[str, str], share: float) -> None:
        if not 0 < share <= 1:
            raise FeedskewError("--sample is a share above 0 and up to 1: write 1% as 0.01.")
        paths = [parse_path(path) for path in where]
        if any(EACH in path for path in paths) or not all(where.values()):
            raise FeedskewError("--where takes PATH=VALUE, for a field outside the page's items.")
        self.takes_all = share == 1 and not where
        self._share, self._wanted = share, [*where.values()]
        shape = Shape()
        self._values = compiled(f"[{', '.join(shape.reach('record', path) for path in paths)}]")
        self._viewer = compiled(shape.reach("record", viewer) if share < 1 else "None")
        self._decode = msgspec.json.Decoder(shape.type()).decode

    def reason_to_skip(self, value: bytes) -> str | None:
        record = self._decode(value)
        if self._wanted and [*map(value_text, self._values(record))] != self._wanted:
            return OTHER_EVENT
        viewer = self._viewer(record)
        is_out = viewer not in (None, "") and not is_sampled(value_text(viewer), self._share)
        return UNSAMPLED if is_out else None
