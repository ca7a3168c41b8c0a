"""An experiment as a page: bias against utility, each measure against rho, and the tests."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dashboards.report import Block, Bullets, Chart, Heading, Report, Section, Table, bars, lines
from offline.statistics.levels import t_margin
from offline.wording import interval, number, p_text

TITLES = {
    "blocal": "Blocal",
    "abs_blocal": "Absolute Blocal",
    "impression_share": "Positive share of impressions",
    "illusion_share": "Majority illusion share",
    "gini_follows": "Gini over follows (G)",
    "gini": "Gini over authors seen",
    "ndcg": "NDCG",
}
_METHOD = (
    "A session is one viewer on one day, and its candidates are that day's posts by the viewer's "
    "follows. Nobody reacts to the new order, so this shows what a ranker would have exposed, not "
    "how viewers would have changed.",
    "Each value is the mean over viewers of each viewer's mean over days. Bands and whiskers are "
    "95% t intervals over viewers. They do not cover the luck of a drawn trait: for that, run "
    "again with another seed.",
    "Blocal is the positive share of the authors seen, less the prevalence. Opposite biases cancel "
    "in it, but not in its absolute value. Rho is the correlation of the trait with followers.",
    "Click a name in a legend to hide it, or twice to see it alone.",
    "At length all, every ranker shows the same posts, and only NDCG differs.",
    "Tests pair each viewer with themself, and are adjusted by Holm's method within one trait and "
    "measure. The page shows them for Blocal and G; comparisons.csv has every measure.",
)


def report(
    results: pa.Table, comparisons: pa.Table, base: str, about: str, notices: Sequence[str]
) -> Report:
    summary: list[Block] = [Bullets(notices)] if notices else []
    summary.append(overview(results))
    sections = [Section("Summary", summary)]
    groups = _groups(results)
    for title, rows in groups.items():
        blocks: list[Block] = [_trade_off(rows, base), *_charts(rows)]
        if tests := [*_tests(rows, comparisons)]:
            blocks += [Heading("Tests"), *tests]
        sections.append(Section(title, blocks))
    return Report(
        "Re-ranking experiment", about, [*sections, Section("Method", [Bullets(_METHOD)])]
    )


def overview(results: pa.Table) -> Table:
    """For the shortest length, under one trait from the middle of the grid."""
    rows = _where(results, "length", results["length"][0].as_py())
    traits = rows["trait"].unique().to_pylist()
    if rows["rho_target"][0].is_valid:
        distance = pc.add(*(pc.abs(pc.subtract(rows[name], 0.1)) for name in ("prevalence", "rho")))
        traits = [rows["trait"][pc.sort_indices(distance)[0].as_py()].as_py()]
    shown = _where(rows, "trait", traits[0]).to_pylist()
    forms = {"blocal": "+.3f", "blocal_se": ".3f", "abs_blocal": ".3f", "illusion_share": ".1%"}
    forms |= {"gini_follows": ".3f", "ndcg": ".3f"}
    return Table(
        f"Length {shown[0]['length']}, {_trait_text(shown[0])}",
        ["Ranker", "Blocal", "SE", "Absolute", "Majority", "G", "NDCG"],
        [[row["ranker"], *(number(row[n], form) for n, form in forms.items())] for row in shown],
    )


def _groups(results: pa.Table) -> dict[str, pa.Table]:
    """A real trait stands alone. Drawn ones are taken together by prevalence."""
    if not results["rho_target"][0].is_valid:
        return {own: _where(results, "trait", own) for own in _values(results, "trait")}
    shares = _values(results, "prevalence")
    return {f"Prevalence {own:.3g}": _where(results, "prevalence", own) for own in shares}


def _trade_off(rows: pa.Table, base: str) -> Chart:
    points = rows.select(["ranker", "length", "trait", "rho", "ndcg", "abs_blocal"])
    has_rhos = len(_values(rows, "trait")) > 1
    if has_rhos and len(_values(rows, "length")) > 1:
        points = points.filter(pc.field("length") != "all")
    return lines(
        "Bias against utility",
        points.sort_by("rho"),
        x="ndcg",
        y="abs_blocal",
        by="ranker",
        dash="length" if has_rhos else None,
        x_title=f"NDCG against {base}",
        y_title=TITLES["abs_blocal"],
        note="Lower right is better. A line joins a ranker's "
        + ("values of rho at one length." if has_rhos else "lengths."),
    )


def _charts(rows: pa.Table) -> Iterator[Chart]:
    """Against rho where it varies, else as bars."""
    for measure, title in TITLES.items():
        points = _with_intervals(rows, measure)
        if len(_values(rows, "trait")) == 1:
            named = pc.binary_join_element_wise("length", points["length"], " ")
            points = points.set_column(1, "length", named)
            yield bars(title, points, group="length", by="ranker", value=measure, x_title=title)
            continue
        points = points if measure == "ndcg" else _with_one_whole_feed(points)
        draw = partial(lines, x="rho", y=measure, by="ranker", x_title="rho", y_title=title)
        if measure != "blocal":
            # So many bands would hide each other.
            points = points.drop_columns(["low", "high"]).sort_by("rho")
            yield draw(f"{title} against rho", points, dash="length")
            continue
        for length in [own for own in _values(points, "length") if own != "all"] or ["all"]:
            own = points.filter(pc.field("length").isin([length, "all"])).sort_by("rho")
            yield draw(f"{title} against rho, at length {length}", own)


def _with_intervals(rows: pa.Table, measure: str) -> pa.Table:
    viewers = "viewers" if measure in ("gini", "gini_follows", "ndcg") else "labelled_viewers"
    error, count = (np.asarray(rows[name], float) for name in (f"{measure}_se", viewers))
    margin = pa.array(t_margin(error, count - 1), from_pandas=True)
    points = rows.select(["ranker", "length", "rho", measure, f"{measure}_se"])
    points = points.append_column("low", pc.subtract(rows[measure], margin))
    return points.append_column("high", pc.add(rows[measure], margin))


def _with_one_whole_feed(points: pa.Table) -> pa.Table:
    whole = _where(_where(points, "length", "all"), "ranker", points["ranker"][0].as_py())
    whole = whole.set_column(0, "ranker", pa.repeat("whole feed", len(whole)))
    return pa.concat_tables([points.filter(pc.field("length") != "all"), whole])


def _tests(rows: pa.Table, comparisons: pa.Table) -> Iterator[Table]:
    traits = {row["trait"]: row for row in rows.to_pylist()}
    for trait, row in traits.items():
        for measure in ("blocal", "gini_follows"):
            # Under a drawn trait, G differs only for the rankers that use it.
            if measure == "gini_follows" and trait != next(iter(traits)):
                continue
            if tests := _where(_where(comparisons, "trait", trait), "measure", measure).to_pylist():
                yield Table(
                    f"{TITLES[measure]}, {_trait_text(row)}",
                    ["First", "Second", "Difference", "95% interval", "p, adjusted"],
                    [*map(_test_cells, tests)],
                    names=2,
                    folded=len(traits) > 1 or len(tests) > 20,
                )


def _test_cells(test: dict[str, Any]) -> list[str]:
    names = [f"{test[f'ranker_{side}']}, {test[f'length_{side}']}" for side in "ab"]
    cells = [*names, number(test["difference"], "+.4f")]
    if test["p_value"] is None:
        return [*cells, test["test"]]
    return [*cells, interval(test["low"], test["high"], "+.4f"), p_text(test["p_adjusted"])]


def _trait_text(row: dict[str, Any]) -> str:
    name = row["trait"] if row["rho_target"] is None else "a drawn trait"
    return f"{name} (prevalence {row['prevalence']:.3g}, rho {number(row['rho'], '.3f')})"


def _values(rows: pa.Table, column: str) -> list[Any]:
    return [*rows[column].unique().to_pylist()]


def _where(rows: pa.Table, column: str, value: object) -> pa.Table:
    return rows.filter(pc.field(column) == value)
