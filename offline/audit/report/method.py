"""The section that says how the numbers were made."""

from collections.abc import Iterator

from dashboards.report import Block, Bullets, Table
from offline.audit.report.facts import Facts
from offline.audit.report.terms import TERMS
from offline.statistics.levels import BOOTSTRAP_DRAWS

_INTERVALS = {
    "t": (
        "Intervals are Student's t over viewers. That of the majority illusion is a beta interval "
        "with half a viewer added at 0 and at 1, since a t interval is too short for a rare event."
    ),
    "bootstrap": (
        f"Levels have a percentile bootstrap interval over viewers, from {BOOTSTRAP_DRAWS:,} "
        "draws. It is too short where there are few viewers. Other intervals are Student's t."
    ),
}


def method(facts: Facts) -> Iterator[Block]:
    settings, period = facts.settings, facts.period
    yield Bullets(
        [
            f"Each measure is taken for each viewer and {period}. A feed's level is the mean over "
            f"viewers of each viewer's mean over {period}s, so every viewer weighs the same.",
            _INTERVALS[settings.interval],
            "The independent unit is the viewer. So results speak of other viewers like these on "
            "the same days, not of other days or other authors.",
            "Two groups are compared by a paired t test if they have the same viewers, by Welch's "
            "if they share none, and otherwise by the partially overlapping samples test of "
            "Derrick and others (2017). Holm's correction runs over all pairs of one trait and "
            "measure.",
            f"A trend is the mean of each viewer's least-squares slope: over {period}s for the "
            "shares, and over the viewer's whole weeks for a Gini. Its interval, like a level's, "
            "is not adjusted for the number of feeds.",
            "The measures follow Bartley (2024), Measuring and Mitigating Exposure Bias in Online "
            "Social Networks. Local perception bias is from Alipourfard and others (2020), and "
            "the majority illusion from Lerman, Yan and Wu (2016).",
        ]
    )
    meanings = [[term.title, term.meaning] for term in TERMS.values() if term.meaning]
    yield Table("Measures", ["Measure", "Meaning"], meanings, names=2)
    options = facts.study.settings.as_options() | {
        "--timezone": str(facts.evidence.days.zone),
        "--baseline": facts.baseline or "none",
        "--by": settings.by or "none",
        "--in-network": "on" if settings.in_network else "off",
        "--depth": str(facts.depth),
        "--interval": settings.interval,
        "--seed": str(settings.seed),
    }
    del options["--grace"]
    yield Table("Settings", ["Option", "Value"], [*options.items()], names=2)
