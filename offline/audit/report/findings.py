"""The answers, in plain sentences."""

from collections import Counter
from collections.abc import Iterator

from dashboards.report import Block, Bullets, Heading
from offline.audit.report.facts import Facts, Row, differs
from offline.audit.report.terms import TERMS, excludes_zero, p_phrase, sentence, sides
from offline.audit.samples import Group
from offline.wording import counted, estimate, number

_LARGEST_NAMED = 3
_PARTS = {
    "network": "whom viewers follow",
    "activity": "who posts",
    "ranking": "what the feed shows",
    "feed_effect": "posting and ranking together",
}


def findings(facts: Facts) -> Iterator[Block]:
    yield "A range in brackets is a 95% interval: the values that the data leave plausible."
    for trait in facts.traits:
        yield _introduction(facts, trait)
        answers = {
            "How skewed is each feed?": _skew(facts, trait),
            "Do the feeds really differ?": _differences(facts, trait),
            "Where does the skew come from?": _sources(facts, trait),
            "Is it moving?": _trends(facts, trait, facts.share(trait)),
        }
        if facts.accounts_were_all_seen and len(facts.feeds) > 1:
            answers = {"Do the feeds really differ?": iter(())} | answers
        if by := facts.settings.by:
            answers[f"Does it depend on {by}?"] = _segments(facts, trait, facts.share(trait))
        for question, answer in answers.items():
            yield Heading(f"{trait}: {question}" if len(facts.traits) > 1 else question)
            yield Bullets([*answer])
    yield Heading("Do a few authors take most of the attention?")
    yield "A Gini is 0 if a viewer sees every author equally often, and near 1 if one takes all."
    yield Bullets([*_concentration(facts)])


def _introduction(facts: Facts, trait: str) -> str:
    if (p := facts.prevalence(trait)) is None:
        return (
            f"This audit asks how common accounts with {trait} look in a feed. How common they "
            "really are is not known, so it compares feeds with each other, not with the truth."
        )
    source = (
        "as stated for this audit" if facts.study.settings.prevalence else "by the accounts table"
    )
    relative = (
        " Nearly all listed accounts appear in these feeds, so the list is probably not the whole "
        "platform: Blocal is relative to it, and says less than the difference between feeds."
    )
    return (
        f"Accounts with {trait} are {p:.1%} of all accounts, {source}. Blocal, the local "
        f"perception bias, is their share of the authors that a viewer sees in a {facts.period}, "
        f"less that {p:.1%}. So 0 is a fair picture, and +0.100 is ten percentage points too many."
        + relative * facts.accounts_were_all_seen
        + " They are a real majority, so seeing one is no illusion." * (p > 0.5)
    )


def _skew(facts: Facts, trait: str) -> Iterator[str]:
    for feed in facts.shown:
        own = {
            measure: facts.levels(trait, measure).get(Group(feed), {})
            for measure in ("blocal", "author_share", "impression_share")
        }
        level, share = own[facts.share(trait)], own["author_share"]
        if level["reason"]:
            yield f"In “{feed}”: {level['reason']}."
            continue
        posts = f"{estimate(own['impression_share'], '.1%')} of the posts"
        if not own["blocal"]:
            authors = f"{estimate(share, '.1%')} of the authors seen"
            yield f"In “{feed}”, these accounts are {authors}, and have {posts}."
            continue
        verdict = (
            f"these accounts look {'more' if level['mean'] > 0 else 'less'} common than they are"
        )
        yield (
            f"In “{feed}”, {verdict if excludes_zero(level) else 'no bias is shown'}: Blocal is "
            f"{estimate(level, '+.3f')}. They are {share['mean']:.1%} of the authors seen, and "
            f"have {posts}.{_illusion(facts, trait, feed)}"
        )
    if len(facts.shown) < len(facts.feeds):
        yield f"These are the busiest of {len(facts.feeds)} feeds. results.duckdb has all."


def _illusion(facts: Facts, trait: str, feed: str) -> str:
    seen, chance = (
        facts.levels(trait, measure)[Group(feed)]
        for measure in ("illusion_share", "chance_illusion_share")
    )
    if seen["reason"]:
        return f" Whether they look like a majority: {seen['reason']}."
    if not seen["mean"]:
        return " They never look like a majority."
    return (
        f" They are the majority in {estimate(seen, '.1%')} of a viewer's {facts.period}s, where "
        f"chance would give {number(chance['mean'], '.1%')}."
    )


def _differences(facts: Facts, trait: str) -> Iterator[str]:
    if len(facts.feeds) == 1:
        yield "There is only one feed. A feed column, or --feed, would name others."
        return
    for measure in (facts.share(trait), "impression_share"):
        yield _compared(measure, facts.comparisons(trait, measure, "feeds"), "feeds")


def _compared(measure: str, pairs: list[Row], things: str) -> str:
    term, tested = TERMS[measure], [pair for pair in pairs if pair["p_value"] is not None]
    reasons = Counter(pair["test"] for pair in pairs if pair["p_value"] is None).most_common(1)
    if not tested:
        return f"{term.title}: {reasons[0][0] if reasons else 'there is no pair to compare'}."
    untested = "".join(
        f" For {len(pairs) - len(tested):,} of the {len(pairs):,} pairs: {reason}."
        for reason, _ in reasons
    )
    found = sorted(filter(differs, tested), key=lambda pair: -abs(pair["difference"]))
    if len(pairs) == 1 and not found:
        a, b = sides(pairs[0])
        # Or an interval that excludes 0 would seem to contradict its p.
        adjusted = " after allowing for the other pairs compared" * excludes_zero(pairs[0])
        return (
            f"{term.title}: no difference is shown. Against “{b}”, “{a}” is at "
            f"{estimate(pairs[0], term.signed, 'difference')}, {p_phrase(pairs[0])}{adjusted}. "
            "A real difference within that range remains possible."
        )
    if not found:
        among = f"among the {counted(len(tested), 'pair')} of {things} that could be tested"
        return f"{term.title}: no difference is shown {among}.{untested}"
    largest = "; ".join(_gap(measure, pair) for pair in found[:_LARGEST_NAMED])
    if len(pairs) == 1:
        return f"{term.title} is {largest}."
    count = f"{len(found):,} of {counted(len(tested), 'pair')} of {things}"
    return f"{term.title} differs in {count}. It is {largest}.{untested}"


def _gap(measure: str, pair: Row) -> str:
    (a, b), sign = sides(pair), 1 if pair["difference"] > 0 else -1
    low, high = sorted([sign * pair["low"], sign * pair["high"]])
    size = estimate(
        {"mean": abs(pair["difference"]), "low": low, "high": high}, TERMS[measure].signed
    )
    higher, lower = (a, b)[::sign]
    return f"higher in “{higher}” than in “{lower}” by {size}, {p_phrase(pair)}"


def _sources(facts: Facts, trait: str) -> Iterator[str]:
    if not facts.has_follows:
        yield (
            "Cannot tell, because it is not known whom viewers follow. With --follows and --posts, "
            "the skew splits into whom they follow, who posts, and what the feed shows."
        )
        return
    rows = facts.rows("FROM decomposition WHERE trait = ?", trait)
    for feed in facts.shown:
        parts, by_impression = (
            {row["part"]: row for row in rows if (row["feed"], row["measure"]) == (feed, measure)}
            for measure in ("blocal", "impression_share")
        )
        if not (total := parts.pop("total", None)):
            posted = " that posted" * facts.has_posts
            yield f"In “{feed}”: cannot tell, because no viewer follows a labelled account{posted}."
        elif reason := facts.levels(trait, "blocal")[Group(feed)]["reason"] or total["reason"]:
            yield f"In “{feed}”: {reason}."
        else:
            listed = ", ".join(f"{_PARTS[p]} {estimate(row, '+.3f')}" for p, row in parts.items())
            yield (
                f"In “{feed}”, a Blocal of {total['mean']:+z.3f} is the sum of: {listed}. Counting "
                f"posts instead of authors, that last part is "
                f"{estimate(by_impression[[*parts][-1]], '+.3f')}."
            )
    if not facts.has_posts:
        yield "With --posts, who posts would be told apart from what the feed shows."


def _trends(facts: Facts, trait: str | None, measure: str) -> Iterator[str]:
    """A Gini is taken by week, and moves with reading."""
    title, slopes = TERMS[measure].title, facts.levels(trait, f"{measure}_slope")
    reasons = {slopes[Group(feed)]["reason"] for feed in facts.shown}
    if len(reasons) == 1 and (reason := reasons.pop()):
        yield sentence(reason) if trait else f"A trend in the {title}: {reason}."
        return
    for feed in facts.shown:
        slope = slopes[Group(feed)]
        if slope["reason"]:
            yield f"In “{feed}”, a trend: {slope['reason']}."
            continue
        verdict = "is rising" if slope["mean"] > 0 else "is falling"
        found = f"{title} {verdict if excludes_zero(slope) else 'shows no trend'}"
        reading = number(facts.levels(None, "impressions_slope")[Group(feed)]["mean"], "+,.1f")
        pace = "a day" if trait else f"a week, while a week's impressions change by {reading}"
        yield f"In “{feed}”, {found}: {estimate(slope, '+.4f')} {pace}."


def _segments(facts: Facts, trait: str | None, measure: str) -> Iterator[str]:
    pairs = facts.comparisons(trait, measure, "segments")
    kinds = {
        "Feeds within a segment": [pair for pair in pairs if pair["feed_a"] != pair["feed_b"]],
        "Segments within a feed": [p for p in pairs if p["feed_a"] and p["feed_a"] == p["feed_b"]],
        "Segments, with the feeds pooled": [pair for pair in pairs if pair["feed_a"] is None],
    }
    for kind, own in kinds.items():
        if own:
            yield f"{kind}. {_compared(measure, own, 'groups')}"
    if not pairs:
        yield "Cannot tell, because there is only one segment."


def _concentration(facts: Facts) -> Iterator[str]:
    over_authors = {row["feed"]: row for row in facts.rows("FROM concentration")}
    for feed in facts.shown:
        gini, depth = (facts.levels(None, m)[Group(feed)] for m in (facts.gini, "impressions"))
        authors = over_authors[feed]
        reading = f"at {counted(round(depth['mean']), 'impression')} a {facts.period}"
        level = (
            f": {gini['reason']}" if gini["reason"] else f" is {estimate(gini, '.3f')}, {reading}"
        )
        yield (
            f"In “{feed}”, the {TERMS[facts.gini].title}{level}. Of its "
            f"{counted(authors['authors'], 'author')}, the most seen "
            f"tenth take {authors['top_10_share']:.0%} of the impressions."
        )
    if len(facts.feeds) > 1:
        yield _compared("gini_at_depth", facts.comparisons(None, "gini_at_depth", "feeds"), "feeds")
    yield from _trends(facts, None, facts.gini)
    if facts.settings.by and not facts.traits:
        yield from _segments(facts, None, "gini_at_depth")
