"""From what a researcher has on disk to a result, in one command."""

import csv
import json

import pytest

from tests.replay.test_exports import lines, met, tweet
from tests.replay.test_readers import saved
from tests.replay.test_saved_tables import URI, workbook
from tests.support.processes import assert_refused, run
from tests.support.rows import read_csv

ODD_ARM = '=1+1, "<script>中'


def test_exports_scores_by_handle_and_conditions_go_through_one_audit(tmp_path):
    """Authors 1 to 4 of 10 score above 0. Each account is shown four posts, and a profile."""
    shown = {"c1": "1567", "c2": "1256", "c3": "2678", "t1": "1235", "t2": "1234", "t3": "2349"}
    (tmp_path / "exports").mkdir()
    for viewer, authors in shown.items():
        feed = [met(tweet(f"9{author}", author)) for author in authors]
        saved(tmp_path / "exports", lines(*feed[:3]), f"{viewer}/first.ndjson")
        profile = met(tweet("80", "10"), "https://x.com/i/api/graphql/abc/UserTweets")
        saved(tmp_path / "exports", lines(*feed, profile), f"{viewer}/second.ndjson")
    scores = [[f"@NAME{author}", 0.5 if author <= 4 else -0.5] for author in range(1, 11)]
    workbook(tmp_path / "scores.xlsx", coded=[["Coded in May"], [], ["Handle", "Score"], *scores])
    with (tmp_path / "conditions.csv").open("w", encoding="utf-16", newline="") as file:
        arms = [[viewer.upper(), "control" if viewer < "t" else ODD_ARM] for viewer in shown]
        csv.writer(file, delimiter=";").writerows([["Viewer", "Condition"], *arms])

    options = [
        *("--viewer-from", "folder", "--accounts", "scores.xlsx", "--trait", "score>0"),
        *("--viewer-table", "conditions.csv", "--feed", "condition", "--out", "out"),
    ]
    assert_refused(run("audit", "exports", *options, cwd=tmp_path), "--ids handle")
    done = run("audit", "exports", *options, "--ids", "handle", cwd=tmp_path)

    assert done.returncode == 0, done.stderr
    windows = {row["feed"]: row for row in read_csv(tmp_path / "out/windows.csv")}
    for feed, share in {"control": 4 / 12, f"'{ODD_ARM}": 10 / 12}.items():
        assert float(windows[feed]["blocal"]) == pytest.approx(share - 0.4)
        assert int(windows[feed]["impressions"]) == 12
    report = (tmp_path / "out/report.html").read_text()
    assert "searches, were left out: 6." in report
    assert "repeat others were left out: 18." in report
    assert "<script>中" not in report


def test_standard_input_takes_authors_from_uris_and_advises_handles(tmp_path):
    items = [{"post": URI("a"), "author_handle": "Ann"}, {"post": URI("b"), "author_handle": "bob"}]
    page = json.dumps({"time": "2024-05-01 09:30", "viewer": "v", "items": items})

    def monitor(accounts, *options):
        saved(tmp_path, "account,party\n{},R\n{},D\nother,D\nlast,D".format(*accounts), "a.csv")
        labels = ["--accounts", "a.csv", "--trait", "party=R", "--out", "out"]
        return run("monitor", "-", *labels, *options, stdin=page, cwd=tmp_path)

    assert_refused(monitor(["@ann", "@bob"]), "--ids handle")
    assert monitor(["did:plc:a", "did:plc:b"], "--timezone", "Europe/Paris").returncode == 0
    (window,) = read_csv(tmp_path / "out/windows.csv")
    assert (window["window_end"], float(window["blocal"])) == ("2024-05-01T08:00:00Z", 0.25)
