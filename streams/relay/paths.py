"""Dotted paths into JSON, compiled so that nothing else in a record becomes a Python object."""

import re
from collections.abc import Callable
from typing import Any

import msgspec

from monitors.errors import FeedskewError

Path = tuple[str, ...]

EACH = "[]"
"""The step from a list to each of its items."""

_MAX_STEPS = 32
_VALUE: Any = str | int | float | bool | None


def parse_path(text: str) -> Path:
    r"""
    >>> parse_path(r"page.posts[].user\.id")
    ('page', 'posts', '[]', 'user.id')
    """
    steps: list[str] = []
    for part in re.split(r"(?<!\\)\.", text.strip()):
        if not re.fullmatch(r'[^\[\]"\x00-\x1f]+(\[\])?', part) or len(steps) > _MAX_STEPS:
            raise FeedskewError(
                f"{text!r} is not a path. Write it as user.id, or as results[].author.id for a "
                "field of each item in a list."
            )
        steps += [part.removesuffix(EACH).replace("\\.", "."), *[EACH] * part.endswith(EACH)]
    return tuple(steps)


def path_text(path: Path) -> str:
    return ".".join(path).replace(f".{EACH}", EACH)


class Shape:
    """The part of a record that some paths lead to, as a type for msgspec to decode into."""

    def __init__(self) -> None:
        self._fields: dict[str, Shape] = {}
        self._is_value = False

    def holds(self, path: Path) -> bool:
        """Whether other paths lead on from this one, so that it is an object or a list."""
        if not path:
            return bool(self._fields)
        return path[0] in self._fields and self._fields[path[0]].holds(path[1:])

    def at(self, path: Path) -> "Shape":
        return self._fields.setdefault(path[0], Shape()).at(path[1:]) if path else self

    def reach(self, variable: str, path: Path, is_value: bool = True) -> str:
        """Add a path. Gives its expression, which is None if a step from `variable` is missing."""
        shape, steps = self, [variable]
        for step in path:
            inner = shape.at((step,))
            steps.append(f"{steps[-1]}.f{[*shape._fields].index(step)}")
            shape = inner
        shape._is_value |= is_value
        return f"({' and '.join(steps[1:] or steps)})"

    def type(self, path: Path = ()) -> Any:
        if not self._fields:
            return _VALUE
        if self._is_value or (EACH in self._fields and len(self._fields) > 1):
            raise FeedskewError(
                f"The paths disagree on whether {path_text(path)} is a value, an object or a "
                "list. Check each --column, --feed and --where."
            )
        types = [shape.type((*path, step)) for step, shape in self._fields.items()]
        if EACH in self._fields:
            return list[types[0]] | None  # type: ignore[valid-type]
        struct = record_type({f"f{index}": key for index, key in enumerate(self._fields)}, types)
        return struct | None if path else struct


def record_type(keys: dict[str, str], types: list[Any] | None = None) -> Any:
    """An object, given each attribute's key in JSON. One that is None is left out."""
    fields = zip(keys, types or [Any] * len(keys), [None] * len(keys), strict=True)
    try:
        return msgspec.defstruct("Record", fields, rename=keys, omit_defaults=True, gc=False)
    except ValueError:
        raise FeedskewError("A field's name cannot hold a quote or a backslash.") from None


def compiled(expression: str, **names: Any) -> Callable[[Any], Any]:
    """A function of `record`. Expressions come from `Shape.reach`, and hold no user's text.

    Walking each path in a loop would take longer than all the rest of the relay.
    """
    function: Callable[[Any], Any] = eval(f"lambda record: {expression}", names)
    return function
