import os
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples"
SHARED_DATA = ROOT.parent / "shared" / "data"

EXAMPLE_OPTIONS = [
    *("--trait", "party=R", "--window", "2h"),
    *("--accounts", EXAMPLE / "accounts.csv", "--follows", EXAMPLE / "follows.csv"),
]


def need(is_there, why_not):
    """Skip without a real part, unless the run has promised to have them all."""
    if not is_there:
        (pytest.fail if os.getenv("REQUIRE_REAL_PARTS") else pytest.skip)(why_not)
