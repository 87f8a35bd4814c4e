"""The server's page by keyboard, on a phone, and in both themes."""

import os
from pathlib import Path
from typing import Literal

import pytest
from playwright.sync_api import Page, expect

from access import faint_texts, tab_to
from chat_servers import HeldModel
from ui_server import Served, button, cards, expect_status, message_box, replies, say


def test_the_keyboard_alone_chats_approves_branches_and_finds(page: Page, served: Served) -> None:
    page.goto(f"{served.url}/ui")
    tab_to(page, page.get_by_role("link", name="shop"), "Shift+Tab")
    page.keyboard.press("Enter")
    expect(message_box(page)).to_be_focused()
    page.keyboard.type("refund kettle\n")
    tab_to(page, button(page, "Approve"), "Shift+Tab")
    page.keyboard.press("Space")
    expect(replies(page)).to_contain_text("paid")
    expect(message_box(page)).to_be_focused()

    tab_to(page, page.get_by_role("listbox", name="Steps"))
    page.keyboard.press("Home")
    tab_to(page, button(page, "Edit and branch"))
    page.keyboard.press("Enter")
    expect(page.get_by_label("1. user")).to_be_focused()
    page.keyboard.press("Control+a")
    page.keyboard.type("Never mind")
    tab_to(page, button(page, "Run branch"))
    page.keyboard.press("Enter")
    expect(replies(page)).to_have_text("Never mind")
    assert page.evaluate("document.activeElement.closest('main') !== null")

    tab_to(page, page.get_by_label("Search threads"), "Shift+Tab")
    page.keyboard.type("kettle")
    tab_to(page, page.get_by_role("link", name="refund kettle"))
    tab_to(page, button(page, "Skip the list of threads"), "Shift+Tab")
    page.keyboard.press("Enter")
    expect(message_box(page)).to_be_focused()


@pytest.mark.parametrize("width", [360, 900, 1280])
@pytest.mark.parametrize("theme", ["light", "dark"])
def test_every_view_is_legible_and_fits(
    page: Page, served: Served, model: HeldModel, theme: Literal["light", "dark"], width: int
) -> None:
    def check(view: str) -> None:
        """With `SCREENSHOTS` set to a folder, it also leaves a picture to look at."""
        if folder := os.environ.get("SCREENSHOTS"):
            page.screenshot(path=Path(folder) / f"{view}-{width}-{theme}.png")
        assert faint_texts(page) == [], view
        parts = "html, #sidebar, .log, .composer, .inbox, .inspector, dialog"
        too_wide = "all => all.filter((part) => part.scrollWidth > part.clientWidth).map((part) => part.className)"
        assert page.eval_on_selector_all(parts, too_wide) == [], view

    page.set_viewport_size({"width": width, "height": 720})
    page.emulate_media(color_scheme=theme)
    wide = f"| a | b |\n|-|-|\n| {'x' * 90} | 2 |\n\n```\n{'y' * 90}\n```\n> A [link](https://example.com/) `z`"
    thread = served.run("shop", {"messages": wide})
    served.run("shop", {"messages": "refund kettle lamp"}, thread)
    page.goto(served.link("shop", thread))
    button(cards(page).first, "Approve").click()
    expect(cards(page).first).to_contain_text("Approved")
    expect_status(page, "waiting")
    say(page, "yes")
    expect(button(page, "Approve")).to_be_enabled()
    expect(button(page, "Approve")).to_be_in_viewport()
    check("approvals")

    if width < 1280:
        button(page, "Steps").click()
    expect(page.locator('#graph [data-node="tools"]')).to_be_in_viewport()
    check("steps")
    page.locator("#row-2").click()
    button(page, "Edit and branch").click()
    expect(button(page, "Run branch")).to_be_in_viewport()
    check("branch")
    page.keyboard.press("Escape")

    served.run("order", {"item": "tea"})
    served.run("nested", {"text": "tea", "ask": True})
    if width == 360:
        button(page, "Menu").click()
        check("menu")
    page.get_by_role("link", name="Inbox").click()
    expect(cards(page)).to_have_count(3)
    check("inbox")

    page.goto(served.link("order"))
    expect(button(page, "Run")).to_be_in_viewport()
    check("form")
    page.goto(served.link("order", served.run("order", {"item": "trouble"})))
    expect(button(page, "Try again")).to_be_in_viewport()
    check("failure")

    page.goto(served.link("held"))
    say(page, "Hello")
    model.say("Good ")
    expect(replies(page)).to_have_text("Good")
    expect(button(page, "Stop")).to_be_in_viewport()
    check("streaming")
    served.kill()
    served.start("guarded")
    page.goto(served.link("held"))
    expect(page.get_by_role("dialog")).to_be_visible()
    check("sign-in")
