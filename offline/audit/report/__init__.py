"""The audit's report, written from the tables that the audit stored."""

from dashboards.report import Report, Section
from offline.audit.report import exposure, movement, skew
from offline.audit.report.facts import Facts
from offline.audit.report.findings import findings
from offline.audit.report.method import method
from offline.audit.report.quality import quality
from offline.wording import counted

_SECTIONS = {
    "Findings": findings,
    "Levels": skew.levels,
    "Comparisons": skew.comparisons,
    "Sources of the skew": skew.sources,
    "Segments": skew.segments,
    "Trends": movement.trends,
    "Reach and concentration": exposure.exposure,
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
