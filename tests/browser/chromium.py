"""The browser, and the folders that `.ci/browser` prepares."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright

FILES = Path(os.environ["STATEGRAPH_BROWSER_FILES"])
"""What the Rust tests called `files_for_the_browser` wrote."""

BINARIES = Path(os.environ["STATEGRAPH_BINARIES"])
"""The example binaries."""


@contextmanager
def launched() -> Iterator[Browser]:
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=shutil.which(os.environ.get("CHROMIUM", "chromium")),
            # Chromium's sandbox does not start as root.
            chromium_sandbox=not (hasattr(os, "geteuid") and os.geteuid() == 0),
            args=["--disable-background-networking", "--disable-component-update", "--disable-quic"],
        )
