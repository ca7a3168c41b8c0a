"""Sorts a platform's records into those to relay, to skip and to keep as rejected."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import msgspec

from streams.relay.mapping import FieldMap, UnmappableError
from streams.relay.selection import Selection

RELAYED, UNMAPPABLE = "relayed", "unmappable"

_UNREADABLE = (UnmappableError, msgspec.DecodeError, UnicodeError, RecursionError)


@dataclass
class Sorted:
    keys: list[bytes] = field(default_factory=list)
    values: list[bytes] = field(default_factory=list)
    unmappable: list[tuple[Any, str]] = field(default_factory=list)
    """Each record, and why."""
    outcomes: Counter[str] = field(default_factory=Counter)


class Sorter:
    def __init__(
        self,
        columns: Mapping[str, str],
        feed: Sequence[str] = (),
        where: Mapping[str, str] | None = None,
        share: float = 1,
    ) -> None:
        self._fields = FieldMap(columns, feed)
        self._selection = Selection(self._fields.viewer, where or {}, share)

    def sort(self, records: Iterable[Any]) -> Sorted:
        done, takes_all = Sorted(), self._selection.takes_all
        for record in records:
            value = record.value or b""
            try:
                if not takes_all and (reason := self._selection.reason_to_skip(value)):
                    done.outcomes[reason] += 1
                    continue
                key, mapped = self._fields.map(value, record.timestamp)
            except _UNREADABLE as error:
                done.unmappable.append((record, _cause(error)))
            else:
                done.keys.append(key)
                done.values.append(mapped)
        done.outcomes.update({RELAYED: len(done.keys), UNMAPPABLE: len(done.unmappable)})
        return done


def _cause(error: Exception) -> str:
    if isinstance(error, UnmappableError):
        return str(error)
    if isinstance(error, msgspec.ValidationError):
        return f"it has another shape than the paths say: {error}"
    return "it is not one JSON object in UTF-8"
