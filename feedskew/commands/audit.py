"""`feedskew audit`."""

from collections.abc import Sequence
from pathlib import Path

from feedskew.auditing import audited
from feedskew.commands import terminal
from feedskew.plan import Plan
from offline.audit.settings import AuditSettings
from offline.output import REPORT, output


def audit(impressions: Sequence[str], plan: Plan, settings: AuditSettings, out: Path) -> None:
    with output(out) as results, terminal.err.status("Reading the tables") as status:
        report = audited(list(impressions), plan, settings, results, status.update)
    terminal.print_findings(report)
    terminal.out.print(
        f"\nWrote {out / REPORT}, and beside it results.duckdb, windows.csv and comparisons.csv."
    )
