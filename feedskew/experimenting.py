"""The Python API for re-ranking an archive."""

from dataclasses import fields
from os import PathLike
from pathlib import Path
from typing import Any

from feedskew.destination import Destination
from feedskew.experiment_run import Experiment, run_experiment
from feedskew.plan import Plan
from offline.experiment.design import Design
from offline.output import output
from replay.readers.files import Table

__all__ = ["Experiment", "experiment"]


def experiment(
    posts: Table,
    follows: Table,
    *,
    out: str | PathLike[str] | None = None,
    save: str | PathLike[str] | None = None,
    **options: Any,
) -> Experiment:
    """Rebuild feeds from posts and follows, and measure what each ranker would have shown.

    A table is a pandas or Polars data frame, an Arrow table, or a path or glob. The options are
    those of `feedskew experiment`: `accounts`, `trait`, `unlisted`, `prevalence`, `rho`, `rankers`,
    `lengths`, `seed`, `base`, `tolerance`, `target`, `every_day`, `min_candidates`, `columns` and
    `timezone`. Result files are kept only with `out`, and the feeds only with `save`.

    >>> posts = {"time": range(12), "author": ["ann", *"rrrrrrrdddd"]}
    >>> follows = {"follower": ["ann", "ann"], "followed": ["r", "d"]}
    >>> labels = {"accounts": {"account": ["r", "d"], "party": ["R", "D"]}, "trait": "party=R"}
    >>> found = experiment(posts, follows, rankers="chronological", lengths=[4, 5], **labels)
    >>> found.results["blocal"].to_pylist()
    [-0.5, 0.0]
    """
    chosen = {own.name: options.pop(own.name) for own in fields(Design) if own.name in options}
    design = Design.of(**chosen)
    stated = design.prevalence if options.get("trait") else ()
    plan = Plan(posts=posts, follows=follows, prevalence=stated, **options)
    destination = None if save is None else Destination(Path(save))
    with output(out) as files:
        return run_experiment(plan, design, files, destination)
