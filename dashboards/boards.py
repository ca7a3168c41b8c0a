"""The Grafana dashboards."""

import json
from typing import Any

from grafana_foundation_sdk.builders import dashboard
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models.common import DataSourceRef
from grafana_foundation_sdk.models.dashboard import DashboardCursorSync, VariableRefresh

from dashboards.panels import COUNT, SHARE, Panel, banded_chart, chart, figure
from dashboards.rules import REJECTED

# Grafana escapes a variable as a regular expression only if it can take several values.
_CHOSEN = 'feed=~"$feed", trait="$trait"'
_FEED = "{{feed}}"


def _by_feed(metric: str, more: str = "", by: str = "feed") -> str:
    """The merger can move between workers, so their labels are dropped."""
    return f"max by ({by}) (feedskew_{metric}{{{_CHOSEN}{more}}})"


def _overview() -> list[Panel]:
    buckets = _by_feed("blocal_distribution_bucket", by="feed, le")
    return [
        figure(
            "Blocal",
            "0 is fair; +0.1 means the trait looks 10 points more common than it is.",
            {_FEED: _by_feed("blocal")},
        ),
        figure(
            "Prevalence",
            "The share of all accounts that have the trait.",
            {"": f"max({_by_feed('prevalence')})"},
            SHARE,
        ),
        figure(
            "Viewers",
            "Those with an impression in the window.",
            {_FEED: _by_feed("viewers")},
            COUNT,
        ),
        figure(
            "Drift alerts",
            "How many measures of these feeds have shifted and not yet settled.",
            {"": f"count({_by_feed('drift_alert', by='feed, measure')}) or vector(0)"},
        ),
        banded_chart(
            "Local perception bias",
            "Above 0, the trait looks more common than it is; dots mark a 95% interval.",
            _FEED,
            _by_feed("blocal"),
            _by_feed("blocal_se"),
        ),
        chart(
            "Share of impressions and of authors",
            "Where impressions lie above authors, the feed repeats authors who have the trait.",
            {
                "{{feed}} impressions": _by_feed("impression_share"),
                "{{feed}} authors": _by_feed("author_share"),
            },
            SHARE,
        ),
        chart(
            "Majority illusion",
            "The share of viewers to whom the trait looks like a majority.",
            {_FEED: _by_feed("illusion_share")},
            SHARE,
        ),
        chart(
            "Concentration (Gini)",
            "Higher means that fewer authors fill a feed; it also rises with reading depth.",
            {
                "{{feed}} seen": _by_feed("gini"),
                "{{feed}} seen or followed": _by_feed("gini_follows"),
            },
        ),
        _depth(),
        chart(
            "Network or feed",
            "With --follows: Blocal from whom viewers follow, and from activity and ranking.",
            {
                "{{feed}} network": _by_feed("network_blocal"),
                "{{feed}} feed effect": _by_feed("feed_effect"),
            },
        ),
        chart(
            "Spread over viewers",
            "Eight viewers in ten have a Blocal between the outer lines; a wide gap means bubbles.",
            {
                f"{_FEED} {rank}%": f"histogram_quantile({rank / 100}, {buckets})"
                for rank in (10, 50, 90)
            },
        ),
    ]


def _comparison() -> list[Panel]:
    measures = {
        "blocal|author_share": "Blocal",
        "impression_share": "Share of impressions",
        "illusion_share": "Majority illusion",
        "gini": "Gini",
    }
    return [
        figure("Blocal", "Each feed's latest value.", {_FEED: _by_feed("blocal")}, across=2),
        figure(
            "Absolute Blocal",
            "Opposite bubbles cancel in Blocal, and not here.",
            {_FEED: _by_feed("abs_blocal")},
            across=2,
        ),
        *(
            banded_chart(
                f"{title}, less the baseline's",
                "A feed differs from the --baseline feed where its 95% interval leaves out 0.",
                _FEED,
                _by_feed("baseline_difference", f', measure=~"{measure}"'),
                _by_feed("baseline_difference_se", f', measure=~"{measure}"'),
            ).span(12)
            for measure, title in measures.items()
        ),
        _depth(),
        chart(
            "Label coverage",
            "Feeds compare fairly only if as much of each is labelled.",
            {_FEED: _by_feed("coverage")},
            SHARE,
        ),
    ]


def _health() -> list[Panel]:
    def by_partition(metric: str) -> dict[str, str]:
        return {"{{partition}}": f"max by (partition) (feedskew_{metric})"}

    rate = "sum by (outcome) (rate(feedskew_impressions_total{%s}[$__rate_interval]))"
    return [
        figure(
            "Workers",
            "Those that Prometheus can reach.",
            {"": 'count(feedskew_impressions_total{outcome="counted"}) or vector(0)'},
        ),
        figure(
            "Latest window",
            "When it ended; in a replay, long ago.",
            {"": "max(feedskew_window_end_timestamp_seconds) * 1000"},
            "dateTimeFromNow",
        ),
        figure(
            "Label versions",
            "Above 1, workers have different files and publishing waits.",
            {"": "max(feedskew_label_versions)"},
        ),
        figure(
            "Drift series",
            "How many are in each state; those warming up cannot alert.",
            {"{{state}}": "count by (state) (feedskew_drift_state)"},
        ),
        chart(
            "Impressions a second",
            "Those that were accepted, by whether they count.",
            {"{{outcome}}": rate % f'outcome!~"{REJECTED}"'},
            COUNT,
        ),
        chart(
            "Rejected a second",
            "Anything above 0 is on the rejected topic, with its reason.",
            {"{{outcome}}": rate % f'outcome=~"{REJECTED}"'},
            COUNT,
        ),
        chart(
            "Lag",
            "Records not yet read; it should fall back after a restart.",
            by_partition("lag_records"),
            COUNT,
        ),
        chart(
            "Event time reached",
            "A partition far behind the others holds every window back.",
            by_partition("event_time_seconds * 1000"),
            "dateTimeAsIso",
        ),
        chart(
            "Memory for the window",
            "It follows the traffic in the window, and should level off.",
            by_partition("state_bytes"),
            "bytes",
        ),
        chart(
            "Viewers held",
            "Partitions should hold about as many each.",
            by_partition("state_viewers"),
            COUNT,
        ),
    ]


def _depth() -> Panel:
    return chart(
        "Impressions per viewer",
        "Ginis can be compared only where this is alike.",
        {_FEED: f"{_by_feed('window_impressions')} / {_by_feed('viewers')}"},
        COUNT,
    )


def dashboards(datasource_uid: str) -> list[dict[str, Any]]:
    """As Grafana's JSON."""
    source = DataSourceRef("prometheus", datasource_uid)
    return [
        _board("overview", "Overview", _overview(), source, by_feed=True),
        _board("feeds", "Comparison of feeds", _comparison(), source, by_feed=True),
        _board("health", "Pipeline health", _health(), source, by_feed=False),
    ]


def _board(
    name: str, title: str, panels: list[Panel], source: Any, by_feed: bool
) -> dict[str, Any]:
    board = dashboard.Dashboard(f"feedskew: {title}").uid(f"feedskew-{name}").tags(["feedskew"])
    board.time("now-1h", "now").refresh("10s").tooltip(DashboardCursorSync.CROSSHAIR)
    for number, panel in enumerate(panels, 1):
        board.with_panel(panel.id(number).datasource(source))
    if by_feed:
        feed, trait = (
            dashboard.QueryVariable(label)
            .datasource(source)
            .query(f"label_values(feedskew_viewers, {label})")
            .refresh(VariableRefresh.ON_TIME_RANGE_CHANGED)
            for label in ("feed", "trait")
        )
        board.with_variable(feed.multi(True).include_all(True).all_value(".*")).with_variable(trait)
        board.annotation(
            dashboard.AnnotationQuery()
            .name("Drift alerts")
            .datasource(source)
            .enable(True)
            .icon_color("red")
            .expr(_by_feed("drift_alert", by="feed, measure, direction"))
            .title_format("{{measure}} went {{direction}}")
            .text_format(_FEED)
        )
    built: dict[str, Any] = json.loads(JSONEncoder().encode(board.build()))
    return built
