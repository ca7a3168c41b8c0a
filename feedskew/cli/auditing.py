"""The command that audits recorded feeds."""

from dataclasses import asdict, dataclass
from typing import Annotated

import typer

from feedskew.cli import options as o
from feedskew.cli.groups import grouped, plan_of
from feedskew.cli.input_options import ImpressionOptions, Impressions
from feedskew.cli.options import option

commands = typer.Typer()


@dataclass(frozen=True)
class AuditOptions:
    by: Annotated[
        str | None,
        option("by", "COLUMN", "Audit", "Compare segments: a column, a trait, or `follows`."),
    ] = None
    baseline: Annotated[
        str | None, option("baseline", "FEED", "Audit", "The feed to set the others against.")
    ] = None
    in_network: Annotated[
        bool, option("in-network", None, "Audit", "Keep only accounts that the viewer follows.")
    ] = False
    depth: Annotated[
        int | None, option("depth", "N", "Audit", "Impressions a day, for Gini at equal depth.")
    ] = None
    interval: Annotated[
        str, option("interval", "t|bootstrap", "Audit", "How a level's interval is found.")
    ] = "t"
    name_viewers: Annotated[
        bool, option("name-viewers", None, "Output", "Let the report name viewers.")
    ] = False
    seed: o.Seed = 0


@commands.command()
@grouped
def audit(
    impressions: Impressions,
    measures: o.MeasureOptions,
    reading: ImpressionOptions,
    auditing: AuditOptions,
    posts: Annotated[
        str | None, option("posts", "FILE", "Measures", "What the followed accounts posted.")
    ] = None,
    window: Annotated[
        str | None, option("window", "TIME", "Measures", "One calendar day, unless given.")
    ] = None,
    step: Annotated[
        str | None, option("step", "TIME", "Measures", "One calendar day, unless given.")
    ] = None,
    out: o.Out = o.DEFAULT_OUT,
    config: o.Config = None,
) -> None:
    """Report how skewed recorded feeds are, whether they differ, why, and if that is changing."""
    from feedskew.auditing import audit_windows
    from feedskew.commands.audit import audit
    from offline.audit.settings import AuditSettings

    plan = plan_of(measures, reading, posts=posts, **audit_windows(window, step))
    audit(impressions, plan, AuditSettings(**asdict(auditing)), out)
