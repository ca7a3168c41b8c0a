"""Options that travel together are declared once, as the fields of a dataclass."""

import inspect
from collections.abc import Callable
from dataclasses import asdict, fields, is_dataclass
from functools import wraps
from typing import TYPE_CHECKING, Any

from monitors.errors import FeedskewError

if TYPE_CHECKING:
    from feedskew.plan import Plan


def grouped(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of each dataclass parameter, and hand the command the dataclass."""
    parameters = inspect.signature(command).parameters.values()
    groups: dict[str, Any] = {
        own.name: own.annotation for own in parameters if is_dataclass(own.annotation)
    }
    spread = [
        parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY)
        for own in parameters
        for parameter in (
            inspect.signature(own.annotation).parameters.values() if own.name in groups else [own]
        )
    ]

    @wraps(command)
    def run(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(**{field.name: values.pop(field.name) for field in fields(group)})
        command(**values)

    run.__signature__ = inspect.Signature(spread)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in spread}
    return run


def plan_of(*groups: Any, **others: Any) -> "Plan":
    """The fields of the groups are named as `Plan` names them."""
    from feedskew.plan import Plan

    given = {name: value for group in groups for name, value in asdict(group).items()} | others
    given = {name: value for name, value in given.items() if value is not None}
    usage = "--min-effect takes MEASURE=SIZE, as in blocal=0.02."
    try:
        given["min_effect"] = {k: float(v) for k, v in pairs(given.get("min_effect"), usage)}
    except ValueError:
        raise FeedskewError(usage) from None
    columns = pairs(given.pop("column", None), "--column takes NAME=COLUMN, as in viewer=user_id.")
    return Plan(columns=dict(columns), **given)


def pairs(texts: list[str] | None, usage: str) -> list[tuple[str, str]]:
    parts = [text.partition("=") for text in texts or ()]
    if not all(name.strip() and equals for name, equals, _ in parts):
        raise FeedskewError(usage)
    return [(name.strip(), value) for name, _, value in parts]
