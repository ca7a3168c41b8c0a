"""Reports in Chromium."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.support.paths import need


@contextmanager
def opened_report(path):
    """The page, once every chart is drawn. It may raise no error and load nothing else."""
    need(shutil.which("chromium"), "Chromium is not installed")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page, faults = browser.new_page(viewport={"width": 1000, "height": 900}), []
        allowed = (path.as_uri(), "data:", "blob:")
        page.on("pageerror", faults.append)
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("request", lambda r: r.url.startswith(allowed) or faults.append(r.url))
        page.goto(path.as_uri())
        page.wait_for_selector("body[data-drawn]", timeout=120_000)
        yield page
        browser.close()
    assert not faults
