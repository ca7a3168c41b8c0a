"""What the report calls each measure, and how it writes the numbers."""

from typing import NamedTuple

from offline.audit.report.facts import Row
from offline.audit.samples import Group
from offline.wording import p_text


class Term(NamedTuple):
    title: str
    form: str
    meaning: str = ""

    @property
    def signed(self) -> str:
        """For a difference, which as a percentage could be taken for a relative one."""
        return "+.3f" if self.form.endswith("%") else "+" + self.form.removeprefix("+")

    @property
    def axis(self) -> str:
        return "~%" if self.form.endswith("%") else ""


TERMS = {
    "blocal": Term(
        "Blocal",
        "+.3f",
        "Local perception bias: the trait's share of the distinct authors that a viewer sees, "
        "less its share of all accounts. 0 is a fair picture, and +0.100 is ten percentage "
        "points too many.",
    ),
    "author_share": Term(
        "Share of authors", ".1%", "The trait's share of the distinct authors that a viewer sees."
    ),
    "impression_share": Term(
        "Share of impressions",
        ".1%",
        "The trait's share of the posts that a viewer sees. Unlike the share of authors, it "
        "rises when the same authors come again and again.",
    ),
    "illusion_share": Term(
        "Majority illusion",
        ".1%",
        "How often over half of the authors that a viewer sees have the trait.",
    ),
    "gini": Term(
        "Gini",
        ".3f",
        "How unevenly a viewer's impressions fall on the authors seen: 0 if each is seen equally "
        "often, and near 1 if one takes nearly all. It rises with how much the viewer reads.",
    ),
    "gini_follows": Term(
        "Gini over follows",
        ".3f",
        "The Gini, counting followed accounts that were never shown. It mostly falls with how "
        "much the viewer reads.",
    ),
    "gini_at_depth": Term(
        "Gini at equal depth",
        ".3f",
        "The Gini of the same number of impressions for everyone, the first of each day, so that "
        "heavy readers do not look more concentrated.",
    ),
}
TERMS |= {
    f"{measure}_slope": Term(
        f"{term.title}, change a {'week' if measure.startswith('gini') else 'day'}",
        "+.4f",
    )
    for measure, term in TERMS.items()
}


def group_name(group: Group) -> str:
    feed = "all feeds" if group.feed is None else group.feed
    return feed if group.segment is None else f"{feed}: {group.segment}"


def sides(comparison: Row) -> tuple[str, str]:
    a, b = (Group(comparison[f"feed_{side}"], comparison[f"segment_{side}"]) for side in "ab")
    return group_name(a), group_name(b)


def p_phrase(comparison: Row) -> str:
    text = p_text(comparison["p_adjusted"])
    return f"p {text}" if text.startswith("<") else f"p = {text}"


def excludes_zero(row: Row) -> bool:
    return row["low"] is not None and not row["low"] <= 0 <= row["high"]


def sentence(text: str) -> str:
    return f"{text[0].upper()}{text[1:]}."
