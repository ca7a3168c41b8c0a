"""A finished run, at its true dates in a real Prometheus."""

import re

from monitors.metrics import WINDOW_COLUMNS
from tests.support.paths import EXAMPLE, EXAMPLE_OPTIONS
from tests.support.processes import assert_refused, eventually, prometheus, run

TEN_O_CLOCK = 1_714_557_600


def test_windows_show_from_their_end_until_the_next(prometheus_tools, tmp_path):
    log = tmp_path / "log.csv"
    log.write_text((EXAMPLE / "impressions.csv").read_text().replace("latest", '"=""new""\\"'))
    run("monitor", log, *EXAMPLE_OPTIONS, "--out", tmp_path)
    done = run("backfill", tmp_path, "--blocks", tmp_path / "tsdb")
    assert done.returncode == 0, done.stderr
    assert_refused(run("backfill", tmp_path, "--blocks", tmp_path / "tsdb"), "has blocks already")

    with prometheus(tmp_path, [], re.search(r"--storage\S+", done.stdout)[0]) as query:

        def blocal(minutes):
            series = query("feedskew_blocal", time=TEN_O_CLOCK + 60 * minutes)
            return {one["metric"]["feed"]: float(one["value"][1]) for one in series}

        assert eventually(lambda: blocal(0)) == blocal(59) == {"ranked": 0.183333333333}
        assert blocal(120) == {"ranked": -0.4, '="new"\\': -0.4}
        assert blocal(-1) == blocal(190) == {}


def test_a_folder_without_results_is_refused(prometheus_tools, tmp_path):
    assert_refused(run("backfill", tmp_path), "windows.csv")


def test_a_file_that_was_cut_short_is_refused(prometheus_tools, tmp_path):
    header = ",".join(["window_end", "feed", "trait", *WINDOW_COLUMNS])
    (tmp_path / "windows.csv").write_text(f"{header}\n2024-05-01T10:00:00Z,ranked")
    assert_refused(run("backfill", tmp_path), "as monitor writes it")
