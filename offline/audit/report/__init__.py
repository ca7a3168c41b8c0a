"""The audit's report, written from the tables that the audit stored, a section at a time."""

from dashboards.report import Report, Section
from offline.audit.report.comparisons import comparisons, segments
from offline.audit.report.facts import Facts
from offline.audit.report.findings import findings
from offline.audit.report.levels import levels
from offline.audit.report.method import method
from offline.audit.report.quality import quality
from offline.audit.report.reach import reach
from offline.audit.report.sources import sources
from offline.audit.report.trends import trends
from offline.wording import counted

_SECTIONS = {
    "Findings": findings,
    "Levels": levels,
    "Comparisons": comparisons,
    "Sources of the skew": sources,
    "Segments": segments,
    "Trends": trends,
    "Reach and concentration": reach,
    "Data quality": quality,
    "Method and settings": method,
}


def audit_report(facts: Facts) -> Report:
    feeds = facts.feeds.values()
    first, last = min(f["first_day"] for f in feeds), max(f["last_day"] for f in feeds)
    viewers = facts.output.fetch("SELECT count(DISTINCT viewer) FROM work.spans")[0][0].as_py()
    subtitle = (
        f"{counted(sum(feed['impressions'] for feed in feeds), 'impression')} to "
        f"{counted(viewers, 'viewer')} in {counted(len(feeds), 'feed')}, from {first} to {last} "
        f"({facts.evidence.days.zone})."
    )
    sections = [Section(title, [*blocks(facts)]) for title, blocks in _SECTIONS.items()]
    return Report("Audit of exposure bias", subtitle, [s for s in sections if s.blocks])
