"""An audit from start to end."""

from collections.abc import Callable
from datetime import date

from dashboards.report import Report
from monitors.errors import FeedskewError
from offline.audit import inference
from offline.audit.activity import activity_baseline
from offline.audit.amplification import amplification
from offline.audit.attendance import store_attendance
from offline.audit.correlates import store_correlates
from offline.audit.decomposition import store_decomposition
from offline.audit.imputation import store_imputed_trends
from offline.audit.reach import store_reach
from offline.audit.report import audit_report
from offline.audit.report.facts import Facts, shown_feeds
from offline.audit.samples import means_by_group
from offline.audit.segments import segmented
from offline.audit.settings import AuditSettings, Evidence
from offline.audit.shards import write_shards
from offline.audit.viewers import MACROS, Grouping, ViewerMeasures
from offline.output import Output
from replay.readers.database import literal

MAX_FEEDS = 300
MIN_DEPTH = 10
_USUAL_BASELINES = ("baseline", "control", "chronological")


def run_audit(
    evidence: Evidence, settings: AuditSettings, output: Output, tell: Callable[[str], None]
) -> Report:
    """Write every result to `output`. `tell` hears of each stage as it starts."""
    study, days = evidence.study, evidence.days
    if settings.in_network and not len(study.follows):
        raise FeedskewError("--in-network needs to know whom viewers follow. Add --follows.")
    tell("Reading the impressions")
    output.database.execute(f"ATTACH {literal(str(output.scratch / 'work.duckdb'))} AS work")
    output.database.execute(MACROS)
    shards = write_shards(evidence, settings.in_network, output.scratch)
    store_attendance(output, shards)
    feeds = output.fetch("SELECT feed FROM feeds ORDER BY feed")[0].to_pylist()
    if len(feeds) > MAX_FEEDS:
        raise FeedskewError(
            f"There are {len(feeds):,} feeds, and an audit compares at most {MAX_FEEDS}. Build "
            "fewer with --feed."
        )
    baseline = _baseline(settings.baseline, feeds)
    segments = segmented(output, evidence, shards, settings.by) if settings.by else None
    measures = _viewer_measures(output, evidence, shards.last_window, settings.depth)

    tell("Measuring each viewer")
    windows = measures.store(Grouping("", shards.queries))
    output.store("windows", windows)
    output.write_csv("windows", windows)
    if posts := evidence.posts if len(study.follows) else None:
        tell("Measuring the activity baseline")
        activity = activity_baseline(output, study, days, posts)
        output.store("activity_windows", measures.store(activity))
    if segments:
        tell("Measuring the segments")
        measures.store(segments)
    tell("Counting the authors")
    store_reach(output, shards)

    tell("Comparing")
    _store_inference(output, evidence, settings, feeds, baseline)
    if study.settings.traits:
        store_imputed_trends(output, study, shown_feeds(output, baseline), settings.seed)
        if len(study.follows):
            store_decomposition(output, study, has_posts=bool(posts))
        if posts:
            store_correlates(output, study, days, windows)

    tell("Writing the report")
    report = audit_report(Facts(output, evidence, settings, shards, baseline, measures.depth))
    output.write_report(report)
    return report


def _baseline(asked: str | None, feeds: list[str]) -> str | None:
    if asked is None:
        usual = (feed for name in _USUAL_BASELINES for feed in feeds if feed.casefold() == name)
        return next(usual, None) if len(feeds) > 1 else None
    if asked not in feeds:
        listed = ", ".join(map(repr, feeds[:20]))
        raise FeedskewError(f"No feed is named {asked!r}. Give --baseline one of {listed}.")
    return asked


def _viewer_measures(
    output: Output, evidence: Evidence, last_window: int, depth: int | None
) -> ViewerMeasures:
    """The usual depth is one that three days in four reach, in every feed."""
    (extent,) = output.fetch(
        """SELECT min(first) AS first, max(last) AS last, min(depth) AS depth FROM (
            SELECT min(day) AS first, max(day) AS last, quantile_disc(impressions, 0.25) AS depth
            FROM viewer_days GROUP BY feed)"""
    ).to_pylist()
    first, last = ((extent[edge] - date(1970, 1, 1)).days for edge in ("first", "last"))
    depth = depth or max(extent["depth"], MIN_DEPTH)
    return ViewerMeasures(output, evidence.study, evidence.days, last_window, first, last, depth)


def _store_inference(
    output: Output,
    evidence: Evidence,
    settings: AuditSettings,
    feeds: list[str],
    baseline: str | None,
) -> None:
    study = evidence.study
    for trait in study.traits:
        means = means_by_group(output, trait)
        pairs = inference.pairs_of([*means], feeds, baseline)
        output.store("levels", inference.levels(study, trait, means, settings))
        output.store("comparisons", inference.comparisons(study, trait, means, pairs))
        if trait:
            output.store("amplification", amplification(trait, means, feeds, baseline))
    output.write_csv("comparisons", output.fetch("FROM comparisons"))
