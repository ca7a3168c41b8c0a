"""From one of a platform's JSON records to one in the wire format."""

from collections.abc import Mapping, Sequence
from typing import Any

import msgspec

from monitors.errors import FeedskewError
from replay.readers.layout import CARRIED, CORE, UNKNOWN
from streams.relay.paths import EACH, Path, Shape, compiled, parse_path, path_text, record_type
from streams.relay.selection import value_text
from streams.topics import LARGEST_PAGE

_OF_THE_PAGE = ("time", "viewer")
_CREDITS = ("author", "post")

_encode = msgspec.json.Encoder().encode


class UnmappableError(Exception):
    """Says why, and quotes nothing from the record."""


class FieldMap:
    """Passes on the standard columns and those that are named. The rest stays behind."""

    def __init__(self, columns: Mapping[str, str], feed: Sequence[str]) -> None:
        if feed and "feed" in columns:
            raise FeedskewError("Give --feed or --column feed=PATH, not both.")
        self._paths = {name: parse_path(path) for name, path in columns.items() if path}
        self._left_out = {name for name, path in columns.items() if not path}
        self._feed_paths = [self._paths.get(part.strip()) or parse_path(part) for part in feed]
        self._is_paged = bool(lists := self._lists())
        # No path has an empty step, so that one stands for no list at all.
        self._list = lists[0] if lists else ("" if "items" in self._left_out else "items",)
        self.viewer = self._paths.get("viewer", ("viewer",))
        self._compile()

    def _lists(self) -> list[Path]:
        paths = [*self._paths.values(), *self._feed_paths]
        lists = {path[: path.index(EACH)] for path in paths if EACH in path}
        if "items" in self._paths:
            lists.add(tuple(step for step in self._paths.pop("items") if step != EACH))
        if len(lists) > 1 or any(path.count(EACH) > 1 for path in paths):
            raise FeedskewError("A page has one list of items, but the paths name several.")
        if any(EACH in self._paths.get(name, ()) for name in _OF_THE_PAGE):
            raise FeedskewError("The time and the viewer are the page's: their paths take no [].")
        return [*lists]

    def _compile(self) -> None:
        record = Shape()
        item = record.at((*self._list, EACH))
        page, row = (
            dict.fromkeys((*_CREDITS, *_OF_THE_PAGE), "None"),
            dict.fromkeys(_CREDITS, "None"),
        )

        def reach(path: Path) -> str:
            if EACH in path:
                return item.reach("item", path[path.index(EACH) + 1 :])
            return record.reach("record", path)

        for name, path in self._paths.items():
            (row if EACH in path else page)[name] = reach(path)
        if parts := ", ".join(map(reach, self._feed_paths)):
            (row if any(EACH in path for path in self._feed_paths) else page)["feed"] = (
                f"feed({parts})"
            )
        has_plain_items = (*self._list, EACH) in self._paths.values()
        settled = {*self._paths, *self._left_out, *["feed"] * bool(parts)}
        for name in (name for name in (*CORE, *CARRIED) if name not in settled):
            if not record.holds((name,)):
                page[name] = reach((name,))
            if not (name in _OF_THE_PAGE or has_plain_items or item.holds((name,))):
                row[name] = reach((*self._list, EACH, name))

        items = record.reach("record", self._list, is_value=False)
        each = f"Item() if item is None else Item({', '.join(row.values())})"
        rows = f"{items} and [{each} for item in {items}]"
        self._decode = msgspec.json.Decoder(record.type()).decode
        self._page = compiled(
            f"Page({', '.join(page.values())}, {rows})",
            Page=_outgoing([*page, "items"]),
            Item=_outgoing([*row]),
            feed=_feed,
        )

    def map(self, value: bytes, timestamp_ms: int) -> tuple[bytes, bytes]:
        """The key and the value."""
        page = self._page(self._decode(value))
        viewer, items = page.viewer, page.items
        if type(viewer) not in (str, int) or viewer == "":
            raise UnmappableError(f"it has no text or whole number at {path_text(self.viewer)}")
        if page.time is None:
            if "time" in self._paths:
                raise UnmappableError(f"it has no time at {path_text(self._paths['time'])}")
            page.time = timestamp_ms
        if items is None and self._is_paged:
            raise UnmappableError(f"it has no list at {path_text(self._list)}")
        if items != [] and not (_has_author(page) or any(map(_has_author, items or ()))):
            path = path_text(self._paths.get("author", ("author",)))
            raise UnmappableError(f"it has no author at {path}, and no at:// post")
        if len(mapped := _encode(page)) > LARGEST_PAGE:
            raise UnmappableError(f"it maps to more than {LARGEST_PAGE:,} bytes")
        return str(viewer).encode(), mapped


def _outgoing(columns: list[str]) -> Any:
    is_standard = {*CORE, *CARRIED, "items"}.__contains__
    names = [name if is_standard(name) else f"f{index}" for index, name in enumerate(columns)]
    return record_type(dict(zip(names, columns, strict=True)))


def _has_author(row: Any) -> bool:
    return row.author is not None or str(row.post).startswith("at://")


def _feed(*values: object) -> str:
    """Named as `--feed` names a table's."""
    parts = [UNKNOWN if value in (None, "") else value_text(value) for value in values]
    return "/".join(part.replace("/", "\\/") for part in parts) if parts[1:] else parts[0]
