"""Wires the user's tables to an audit."""

import os
from collections.abc import Callable, Sequence
from dataclasses import fields
from typing import Any

import pyarrow as pa

from dashboards.report import Report
from feedskew.plan import Plan
from monitors.errors import FeedskewError
from monitors.study import Study
from monitors.windows import duration_ms
from offline.audit.days import DAY_MS, Days
from offline.audit.run import run_audit
from offline.audit.segments import FOLLOWS, own_trait
from offline.audit.settings import AuditSettings, Evidence
from offline.output import Output, output
from replay.readers.ahead import read_ahead
from replay.readers.files import Table
from replay.readers.history import History
from replay.readers.source import folded, spelled


def audit(
    impressions: Table, *, out: str | os.PathLike[str] | None = None, **options: Any
) -> dict[str, pa.Table]:
    """Audit recorded feeds, and give the tables of `results.duckdb` by name.

    The options are those of `feedskew audit`: those of `measure`, and `posts`, `by`, `in_network`,
    `depth`, `interval`, `name_viewers` and `seed`. With `out`, the files are written too.
    """
    own = {f.name: options.pop(f.name) for f in fields(AuditSettings) if f.name in options}
    plan = Plan(**options | audit_windows(options.get("window"), options.get("step")))
    with output(out) as results:
        audited(impressions, plan, AuditSettings(**own), results)
        return results.tables()


def audit_windows(window: Any, step: Any) -> dict[str, Any]:
    """Each is a day unless given, but a step is no longer than its window."""
    window = window or "1d"
    return {"window": window, "step": step or (window if duration_ms(window) < DAY_MS else "1d")}


def audited(
    impressions: Table,
    plan: Plan,
    settings: AuditSettings,
    results: Output,
    tell: Callable[[str], None] = lambda stage: None,
) -> Report:
    windows, by = plan.settings.windows, settings.by
    days = Days(plan.zone, windows)
    study, segments = plan.study(), [by] if by else []
    wanted = [*study.label_columns, "position", *segments]
    layout = plan.layout(segments)
    history = History(impressions, layout, windows.step_ms, wanted, study.label_columns)
    parts = ((history.encode(study, *part[:2]), part) for part in history.as_stored())
    others = history.other_columns() if by else []
    by_impression = by if by and spelled(by, others) else None
    by_viewer = _viewer_segments(plan, study, by, others) if by and not by_impression else None
    evidence = Evidence(
        study=study,
        days=days,
        impressions=read_ahead(parts, depth=3),
        rows=history.rows,
        by_impression=by_impression,
        by_viewer=by_viewer,
        posts=None if plan.posts is None else plan.post_batches(),
        explained=lambda mismatch: plan.explained(mismatch, impressions),
        notes=plan.notes,
    )
    return run_audit(evidence, settings, results, tell)


def _viewer_segments(plan: Plan, study: Study, by: str, others: Sequence[str]) -> pa.Table | None:
    """From the viewer table. None where the accounts or the follows give the segment."""
    if (viewers := plan.viewer_columns([by])).num_columns > 1:
        return viewers
    if own_trait(by, study) is None and not (folded(by) == FOLLOWS and len(study.follows)):
        raise FeedskewError(
            f"--by {by} names no column of the impressions ({', '.join(others) or 'none'} "
            "are left) or of a --viewer-table. With --accounts it can also name a --trait, for "
            "the viewer's own, and with --follows, --by follows goes by their number."
        )
    return None
