import re

from tests.support.paths import ROOT


def example(page, words):
    """The one code block of a page that has these words."""
    blocks = re.findall(r"^```\w+\n(.*?)^```", (ROOT / "docs" / page).read_text(), re.S | re.M)
    (block,) = [block for block in blocks if words in block]
    return block
