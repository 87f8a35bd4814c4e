"""What all tests share. Each `test_*.py` tests one kind of page."""

from collections.abc import Iterator

import pytest
from playwright.sync_api import Browser, Page, expect

from chromium import launched

# No test depends on speed, so this only ends one that would wait for ever.
PATIENCE_MS = 60_000
expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture(scope="session")
def browser() -> Iterator[Browser]:
    with launched() as browser:
        yield browser


@pytest.fixture
def page(browser: Browser) -> Iterator[Page]:
    """A fresh tab. The test fails if a script in it throws, or if its content security policy has to stop anything."""
    context = browser.new_context(viewport={"width": 1280, "height": 760})
    context.set_default_timeout(PATIENCE_MS)
    faults: list[str] = []
    context.on("weberror", lambda fault: faults.append(fault.error.stack or fault.error.message))
    context.on("console", lambda line: faults.append(line.text) if "Content Security Policy" in line.text else None)
    yield context.new_page()
    context.close()
    assert faults == []
