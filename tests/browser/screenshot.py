"""Makes the manual's pictures of the pages. Run it as `.ci/browser --screenshot`."""

import tempfile
from pathlib import Path

from playwright.sync_api import expect

from chat_servers import Chat
from chromium import FILES, launched
from ui_server import button, cards, expect_status, replies, say

IMAGES = Path(__file__).parents[2] / "docs/images"

with launched() as browser, tempfile.TemporaryDirectory() as data:
    page = browser.new_page(viewport={"width": 1280, "height": 712})
    page.goto((FILES / "waiting.html").as_uri())
    page.screenshot(path=IMAGES / "inspector.png")

    server = Chat(Path(data), "support_server")
    server.start()
    try:
        page.set_viewport_size({"width": 1360, "height": 712})
        for first in ("Remember that I prefer email", "Please refund my lamp", "What did I order?"):
            page.goto(server.url)
            say(page, first)
            expect(replies(page).or_(cards(page))).to_be_visible()
        expect_status(page, "done")
        say(page, "Please refund my kettle")
        expect(button(page, "Approve")).to_be_enabled()
        expect(page.locator("#waiting")).to_have_text("2")
        page.screenshot(path=IMAGES / "ui.png")
    finally:
        server.kill()
