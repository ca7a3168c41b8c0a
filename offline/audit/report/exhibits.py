"""The charts and tables that several sections show."""

from collections.abc import Sequence

import pyarrow as pa

from dashboards.report import Chart, Table, dots
from offline.audit.days import DAY_MS
from offline.audit.report.facts import Facts, Row
from offline.audit.report.terms import TERMS, group_name, sides
from offline.audit.samples import Group
from offline.audit.settings import activity_of
from offline.wording import interval, number, p_text

MAX_DOTS = 400
MAX_GROUPS = 60


def titled(title: str, trait: str | None) -> str:
    return f"{title} ({trait})" if trait else title


def viewer_dots(facts: Facts, trait: str | None, measure: str, groups: Sequence[Group]) -> Chart:
    term, levels = TERMS[measure], facts.levels(trait, measure)
    cut = f" These are the first {MAX_GROUPS} of {len(groups)} groups." * (len(groups) > MAX_GROUPS)
    groups = groups[:MAX_GROUPS]
    wanted = [
        {"feed": g.feed or "", "segment": g.segment or "", "name": group_name(g)} for g in groups
    ]
    # In order of value: the order of their names would tell viewers apart.
    points = facts.output.fetch(
        f"""SELECT name AS "group", {measure} AS value {", viewer" * facts.settings.name_viewers}
        FROM viewer_means m JOIN (SELECT unnest($2, recursive := true)) w
            ON coalesce(m.feed, '') = w.feed AND coalesce(m.segment, '') = w.segment
        WHERE trait IS NOT DISTINCT FROM $1 AND {measure} IS NOT NULL
        QUALIFY row_number() OVER (PARTITION BY name ORDER BY md5($3 || viewer)) <= {MAX_DOTS}
        ORDER BY ALL""",
        trait or facts.study.traits[0],
        wanted,
        str(facts.settings.seed),
    )
    colours = {name: n for n, feed in enumerate(facts.shown) for name in (feed, activity_of(feed))}
    rows: list[Row] = [
        levels[group] | {"group": group_name(group), "colour": colours.get(group.feed or "", 7)}
        for group in groups
    ]
    is_sampled = any(row["viewers"] > MAX_DOTS for row in rows)
    note = (
        f"{term.meaning} A dot is one viewer{f', of {MAX_DOTS} drawn at random' * is_sampled}. The "
        f"diamond is the mean over all, with its 95% interval.{cut}"
    )
    reference = None
    if trait and measure in ("blocal", "impression_share"):
        reference = 0.0 if measure == "blocal" else facts.prevalence(trait)
        note += " The dotted line is no bias." * (reference is not None)
    title = titled(term.title + " by segment" * (groups[0].segment is not None), trait)
    return dots(
        title, points, rows, x_title=term.title, x_format=term.axis, reference=reference, note=note
    )


def level_cells(row: Row, form: str) -> list[str]:
    """For the columns Viewers, Mean, and 95% interval."""
    bounds = row["reason"] or interval(row["low"], row["high"], form)
    return [f"{row['viewers']:,}", number(row["mean"], form), bounds]


def level_table(
    facts: Facts, title: str, trait: str | None, measures: Sequence[str], groups: Sequence[Group]
) -> Table:
    rows = []
    for measure in measures:
        term, levels = TERMS[measure], facts.levels(trait, measure)
        rows += [[term.title, group_name(g), *level_cells(levels[g], term.form)] for g in groups]
    columns = ["Measure", "Group", "Viewers", "Mean", "95% interval"]
    return Table(titled(title, trait), columns, rows, names=2, folded=len(rows) > 24)


def comparison_table(
    facts: Facts, title: str, trait: str | None, measures: Sequence[str], kind: str
) -> list[Table]:
    """None, if there is no such pair."""
    rows = []
    for measure in measures:
        for pair in facts.comparisons(trait, measure, kind):
            term = TERMS[measure]
            cells = [term.title, *sides(pair), f"{pair['n_a']:,}, {pair['n_b']:,}"]
            if pair["p_value"] is None:
                rows.append([*cells, pair["test"]])
                continue
            size = number(pair["difference"], term.signed)
            bounds = interval(pair["low"], pair["high"], term.signed)
            rows.append([*cells, size, bounds, pair["test"].title(), p_text(pair["p_adjusted"])])
    columns = ["Measure", "A", "B", "Viewers", "A less B", "95% interval", "Test", "Adjusted p"]
    table = Table(titled(title, trait), columns, rows, names=3, folded=len(rows) > 24)
    return [table] if rows else []


def with_gaps(
    facts: Facts, sql: str, *values: object, time: str = "day", step_ms: int = DAY_MS
) -> pa.Table:
    """A query's rows by `feed` and time, with an empty row where a line should break."""
    return facts.output.fetch(
        f"""WITH known AS ({sql}), breaks AS (
            SELECT feed, {time} + to_milliseconds({step_ms}) AS gap FROM known
            QUALIFY epoch_ms(lead({time}) OVER (PARTITION BY feed ORDER BY {time}))
                > epoch_ms({time}) + 1.5 * {step_ms}
        )
        FROM known UNION ALL BY NAME SELECT feed, gap{"::DATE" * (time == "day")} AS {time}
        FROM breaks ORDER BY feed, {time}""",
        *values,
    )
