"""Notices a feed that may have been spelled in two ways. Names are ids, so none is changed."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable

_MOST_TOLD = 5


def alike_feeds(feeds: Iterable[str]) -> list[str]:
    """A sentence for each set of such names."""
    spellings = defaultdict(list)
    for feed in sorted(feeds):
        spellings[unicodedata.normalize("NFKC", feed).casefold().strip(" .")].append(feed)
    return [
        f"The feeds {' and '.join(map(repr, names[:_MOST_TOLD]))} differ only in case, in the form "
        "of a letter or by a full stop, and are measured apart. If they are one, spell it one way."
        for names in spellings.values()
        if len(names) > 1
    ][:_MOST_TOLD]
