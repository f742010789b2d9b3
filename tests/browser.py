"""A real browser for tests: the system's Chromium, driven by Playwright. conftest.py offers both fixtures to all."""

import shutil

import pytest


@pytest.fixture(scope="module")
def browser():
    """It ends with the module, because Playwright's event loop would stop other tests from running their own."""
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium")
    assert program, "these tests need chromium: `make test` installs it"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def page(browser):
    """A fresh tab. An exception in it, or an error on its console, fails the test."""
    errors = []
    with browser.new_context(viewport={"width": 1280, "height": 900}) as context:
        tab = context.new_page()
        tab.on("pageerror", lambda error: errors.append(str(error)))
        tab.on("console", lambda message: errors.append(message.text) if message.type == "error" else None)
        yield tab
    assert not errors, errors
