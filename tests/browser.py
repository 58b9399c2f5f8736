"""Real Chromium, on the real server.

    from browser import chromium, page, screenshot, sign_in  # noqa: F401

    def test_it(page, server):
        sign_in(page, server, "editor", "/prompts")
        with refusal(page, 409):
            page.get_by_role("button", name="Save").click()
            expect(page.get_by_role("alert")).to_contain_text("...")

A test fails on any console error, which includes a breach of the content security policy and a
4xx or 5xx outside `refusal`, and on any request to another origin.
"""

import os
import shutil
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

PATIENCE_MS = 60_000
MARKUP = '<img src=x onerror="console.error(1)"><b id="injected">жирный</b></textarea></script>'
_FLAGS = ["--disable-gpu", "--disable-quic", "--no-proxy-server"]

expect.set_options(timeout=PATIENCE_MS)


# Of a module, since Playwright keeps an event loop running, which the async tests cannot share.
@pytest.fixture(scope="module")
def chromium():
    if not (program := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=_FLAGS)
        yield browser
        browser.close()


@pytest.fixture
def page(chromium):
    context = chromium.new_context(viewport={"width": 1440, "height": 900}, timezone_id="UTC")
    context.set_default_timeout(PATIENCE_MS)
    faults, origins = [], set()
    context.on("console", lambda said: said.type == "error" and faults.append(said.text))
    context.on("weberror", lambda raised: faults.append(str(raised.error)))
    context.on("request", lambda request: origins.add(urlsplit(request.url).netloc))
    opened = context.new_page()
    opened.faults, opened.refusals = faults, []
    yield opened
    context.close()
    for status in opened.refusals:
        expected = [fault for fault in faults if str(status) in fault and "Failed to load" in fault]
        assert expected, f"no request failed with {status}"
        faults.remove(expected[0])
    assert not faults, faults
    assert len(origins) <= 1, origins


@contextmanager
def refusal(page, status):
    """One request fails, with this HTTP status or network error, as it should."""
    yield
    page.refusals.append(status)


def sign_in(page, server, role="admin", path="/prompts"):
    """Ask for `path`, and get there by way of the form."""
    page.context.clear_cookies()
    page.goto(server.url + path)
    page.get_by_label("Key").fill(server.keys[role])
    page.get_by_role("button", name="Sign in").click()
    page.get_by_role("button", name="Sign out").wait_for()
    page.wait_for_load_state()


def screenshot(page, name, *, dark=False):
    """Check that the page fits both widths. With SCREENSHOTS=FOLDER, save NAME-WIDTH.png too."""
    page.wait_for_load_state()
    page.emulate_media(color_scheme="dark" if dark else "light")
    for width in (800, 1440):
        page.set_viewport_size({"width": width, "height": 900})
        assert page.evaluate("document.documentElement.scrollWidth") <= width, f"{name} is too wide"
        if folder := os.environ.get("SCREENSHOTS"):
            file = Path(folder, f"{name}{'-dark' if dark else ''}-{width}.png")
            page.screenshot(path=file, full_page=True)
    page.emulate_media(color_scheme="light")
