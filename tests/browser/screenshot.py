"""Makes the README's picture of the inspector. Run it as `.ci/browser --screenshot`."""

from pathlib import Path

from chromium import FILES, launched

with launched() as browser:
    page = browser.new_page(viewport={"width": 1280, "height": 712})
    page.goto((FILES / "waiting.html").as_uri())
    page.screenshot(path=Path(__file__).parents[2] / "docs/images/inspector.png")
