"""The section on what the data covers, and what it lacks."""

from collections.abc import Iterator

from dashboards.report import Block, Bullets, Chart, Heading, Table, grid
from monitors.outcomes import LEFT_OUT
from offline.audit.report.facts import Facts
from offline.wording import counted, number
from replay.readers.feed_names import alike_feeds

_MAX_VIEWERS_CHARTED = 60


def quality(facts: Facts) -> Iterator[Block]:
    notes = facts.evidence.notes() + alike_feeds(facts.feeds)
    yield Bullets([*_rows_left_out(facts), *notes, *_side_tables(facts)])
    labelled = {
        (row["feed"], row["trait"]): row["coverage"]
        for row in facts.rows(
            """SELECT feed, trait, sum(round(coverage * impressions)) / sum(impressions) AS coverage
            FROM windows GROUP BY ALL"""
        )
    }
    yield Table(
        "Coverage",
        ["Feed", "Viewers", "Impressions", "Viewer-days", "Missing days"]
        + [f"Labelled for {trait}" for trait in facts.traits],
        [
            [feed]
            + [f"{row[n]:,}" for n in ("viewers", "impressions", "viewer_days", "missing_days")]
            + [number(labelled.get((feed, trait)), ".1%") for trait in facts.traits]
            for feed, row in facts.feeds.items()
        ],
        note="A missing day has no impression, and lies between a viewer's first day and last.",
    )
    yield _attendance(facts)
    if absent := [*_absent_inputs(facts)]:
        yield from (Heading("What more input would add"), Bullets(absent))


def _rows_left_out(facts: Facts) -> Iterator[str]:
    intake, outside = facts.shards.intake, facts.shards.out_of_network
    yield f"Used: {intake.counted - outside:,} of {counted(intake.outcomes.sum(), 'impression')}."
    for outcome, reason in LEFT_OUT.items():
        if intake.outcomes[outcome]:
            yield f"Left out: {intake.outcomes[outcome]:,} {reason}."
    if outside:
        yield f"Left out: {outside:,} from accounts that the viewer does not follow (--in-network)."


def _side_tables(facts: Facts) -> Iterator[str]:
    if accounts := facts.study.accounts:
        seen = facts.shards.intake.accounts_seen
        yield f"{seen:,} of the {len(accounts):,} listed accounts were seen."
    if facts.has_follows:
        (row,) = facts.rows(
            """SELECT count(DISTINCT viewer) FILTER (gini_follows IS NOT NULL) AS known,
                count(DISTINCT viewer) AS everyone FROM viewer_means"""
        )
        advice = " Check that the follows use the same ids." * (not row["known"])
        viewers = counted(row["everyone"], "viewer")
        yield f"Follows are known for {row['known']:,} of {viewers}.{advice}"
    if facts.has_posts:
        (row,) = facts.rows(
            """SELECT (SELECT sum(viewers)::BIGINT FROM activity_windows) AS known,
                (SELECT sum(viewers)::BIGINT FROM windows) AS everyone"""
        )
        known, everyone = (int(count or 0) // len(facts.study.traits) for count in row.values())
        advice = " Check that the posts have the same ids and dates." * (not known)
        yield (
            f"The activity baseline has posts for {known:,} viewer-{facts.period}s, where the "
            f"feeds have {everyone:,}.{advice}"
        )


def _attendance(facts: Facts) -> Chart:
    if sum(facts.feeds[feed]["viewers"] for feed in facts.shown) > _MAX_VIEWERS_CHARTED:
        rows = "SELECT day, feed AS name, viewers FROM reach WHERE list_contains($1, feed)"
        title, value = "Viewers on each day", "viewers"
    else:
        place = (
            "row_number() OVER (PARTITION BY feed ORDER BY first_day, days, s.impressions, viewer)"
        )
        name = "viewer" if facts.settings.name_viewers else "lpad(place::VARCHAR, 2, '0')"
        rows = f"""SELECT day, feed || ': ' || {name} AS name, impressions FROM viewer_days
            JOIN (SELECT feed, viewer, {place} AS place FROM work.spans s) USING (feed, viewer)
            WHERE list_contains($1, feed)"""
        title, value = "Each viewer's impressions on each day", "impressions"
    filled = facts.output.fetch(
        f"""WITH known AS ({rows}), days AS (
            SELECT unnest(generate_series(min(day), max(day), INTERVAL 1 DAY))::DATE AS day
            FROM known
        )
        SELECT day, name, coalesce({value}, 0) AS {value}
        FROM days CROSS JOIN (SELECT DISTINCT name FROM known) LEFT JOIN known USING (day, name)
        ORDER BY name, day""",
        facts.shown,
    )
    return grid(title, filled, x="day", y="name", value=value, note="Grey is a day with none.")


def _absent_inputs(facts: Facts) -> Iterator[str]:
    if not facts.traits:
        yield "--trait would add Blocal, the shares and the majority illusion."
    elif facts.prevalence(facts.traits[0]) is None:
        yield "--prevalence or --accounts would add Blocal, and the values that chance gives."
    if not facts.has_follows:
        yield (
            "--follows would add the Gini over follows, and split the skew into whom viewers "
            "follow and what the feed adds."
        )
    if not facts.has_posts:
        yield (
            "--posts, with --follows, would add the activity baseline, tell who posts from what "
            "is shown, and set each daily series against posting."
        )
    if facts.traits and len(facts.feeds) > 1 and not facts.baseline:
        yield "--baseline would add each feed's amplification against that feed."
    if not facts.settings.by:
        yield "--by would compare segments, such as a test condition or the viewer's own trait."
