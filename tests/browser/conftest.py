"""What all tests share. The name of each `test_*.py` begins with the page that it tests."""

import os
from collections.abc import Iterator
from pathlib import Path

import pytest
from playwright.sync_api import Browser, Page, expect

from chat_servers import Chat, HeldModel
from chromium import launched
from ui_server import Served

# No test depends on speed, so this only ends one that would wait for ever.
PATIENCE_MS = int(os.environ.get("PATIENCE_MS", 60_000))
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


@pytest.fixture
def model() -> Iterator[HeldModel]:
    with HeldModel() as model:
        yield model
        model.shutdown()


@pytest.fixture
def chat(tmp_path: Path) -> Iterator[Chat]:
    chat = Chat(tmp_path / "data")
    yield chat
    chat.kill()


@pytest.fixture
def served(tmp_path: Path, model: HeldModel) -> Iterator[Served]:
    served = Served(tmp_path, model.url)
    served.start()
    yield served
    served.kill()
