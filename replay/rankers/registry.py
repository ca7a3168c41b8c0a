"""Rankers by name. To add one, write its file and list it here."""

from collections.abc import Iterable
from importlib import import_module

from monitors.errors import FeedskewError
from replay.rankers import plugin
from replay.rankers.base import Ranker, Setup
from replay.rankers.simple import ScoreColumn

# Imported on first use: some bring heavy libraries.
RANKERS = {
    "chronological": "replay.rankers.simple:Chronological",
    "random": "replay.rankers.simple:Random",
    "popularity": "replay.rankers.simple:Popularity",
    "nmf": "replay.rankers.nmf:Nmf",
    "logistic": "replay.rankers.logistic:Logistic",
    "ncf": "replay.rankers.neural:Ncf",
    "wide-deep": "replay.rankers.neural:WideDeep",
    "minimize-rho": "replay.rankers.minimize_rho:MinimizeRho",
    "calibrated": "replay.rankers.calibrated:Calibrated",
}
NEURAL = ("ncf", "wide-deep")
LEARNED = ("nmf", "logistic", *NEURAL)
UNTRAINED = tuple(name for name in RANKERS if name not in LEARNED)
COLUMN = "column:"
_NEURAL_EXTRA = ("jax", "jaxlib", "optax")


def ranker_names(asked: Iterable[str]) -> list[str]:
    """With `all` spelled out. A misspelt name is refused, before anything is read or loaded."""
    names = [name for own in asked for name in (RANKERS if own == "all" else [own])]
    for name in names:
        require_ranker(name)
    return names


def require_ranker(name: str) -> None:
    if name not in RANKERS and ":" not in name:
        raise FeedskewError(
            f"There is no ranker named {name!r}. Choose from {', '.join(RANKERS)}; or give your "
            f"own as module:name, or a score column of the posts as {COLUMN}NAME."
        )


def make_ranker(name: str, setup: Setup) -> Ranker:
    """`name` is a key of `RANKERS`, `column:NAME` or `module:name`."""
    require_ranker(name)
    if name in RANKERS:
        return _built_in(name)(setup)
    if name.startswith(COLUMN):
        return ScoreColumn(setup, name.removeprefix(COLUMN))
    return plugin.Plugin(setup, name, plugin.load(name))


def _built_in(name: str) -> type[Ranker]:
    module, _, attribute = RANKERS[name].partition(":")
    try:
        found: type[Ranker] = getattr(import_module(module), attribute)
    except ModuleNotFoundError as error:
        if error.name not in _NEURAL_EXTRA:
            raise
        raise FeedskewError(
            f"The ranker {name} needs JAX and optax. Install them with "
            "pip install '.[neural]' in feedskew's folder, or leave it out of --rankers."
        ) from None
    return found
