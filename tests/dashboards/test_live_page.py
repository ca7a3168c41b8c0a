"""The live page, in Chromium."""

import json
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.paths import need
from tests.support.processes import Serving, eventually, run


@pytest.fixture
def page():
    need(shutil.which("chromium"), "Chromium is not installed")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page, faults = browser.new_page(), []
        page.on("pageerror", faults.append)
        page.on(
            "request",
            lambda r: r.url.startswith(("http://127.0.0.1", "data:")) or faults.append(r.url),
        )
        yield page
        browser.close()
    assert not faults


def visit(page, monitor):
    eventually(lambda: "Still serving" in monitor.log)
    page.goto(f"http://{monitor.address}/")
    expect(page.locator("#charts")).to_be_visible(timeout=30_000)


def test_the_demos_ranker_change_raises_an_alert_and_the_other_feed_none(page, tmp_path):
    run("demo", "--save", tmp_path)
    tables = ["--accounts", "accounts.parquet", "--follows", "follows.parquet"]
    arguments = ["monitor", "impressions.parquet", "--trait", "verified=true", *tables, "--serve"]
    with Serving(tmp_path, *arguments) as monitor:
        visit(page, monitor)
        expect(page.locator(".feed h2")).to_have_text(["chronological", "ranked"])
        expect(page.locator("#alerts")).to_contain_text(
            "blocal in 'ranked' for verified=true went up"
        )
        expect(page.locator("#alerts")).not_to_contain_text("chronological")
        expect(page.locator("#blocal .shapelayer path")).to_have_count(1)
        expect(page.locator("#spread .barlayer .trace")).to_have_count(2)

        page.get_by_role("button", name="Most skewed in ranked").click()
        expect(page.locator("#viewer-rows tr")).to_have_count(11)
        page.get_by_label("Viewer id").fill(page.locator("#viewer-rows td").first.inner_text())
        page.get_by_role("button", name="Look up").click()
        expect(page.locator("#viewer-rows tr")).to_have_count(2)


@pytest.mark.parametrize("traits", [[], ["--trait", "party=R", "--trait", "party=D"]])
def test_names_stay_text_and_viewers_need_the_token(page, tmp_path, traits):
    name = "<img src=x onerror=boom()><b>"
    row = {"time": 0, "viewer": name, "author": "a", "feed": name}
    (tmp_path / "log.jsonl").write_text("\n".join(json.dumps(row | {"party": p}) for p in "RRD"))
    arguments = ["monitor", "log.jsonl", *traits, "--serve"]
    with Serving(tmp_path, *arguments, env={"FEEDSKEW_TOKEN": "sesame"}) as monitor:
        visit(page, monitor)
        expect(page.locator(".feed h2")).to_have_text(name)
        if traits:
            page.get_by_label("Trait").select_option("party=D")
            expect(page.locator("#lead")).to_contain_text("party=D")
        page.get_by_role("button", name="Most skewed").click()
        page.get_by_label("Token").fill("sesame")
        page.get_by_role("button", name="Most skewed").click()
        expect(page.locator("#viewer-rows td").first).to_have_text(name)
        expect(page.locator("img")).to_have_count(0)
