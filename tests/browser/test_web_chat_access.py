"""`web_chat` by keyboard, on a phone, and in both themes."""

from typing import Literal

import pytest
from playwright.sync_api import Page, expect

from access import faint_texts, tab_to
from chat_page import KETTLE, LAMP, ask_for_refund, begin_reply, button, card, expect_replies, say
from chat_servers import Chat, HeldModel


def expect_legible(page: Page) -> None:
    assert faint_texts(page) == []
    assert page.evaluate(
        "[...document.querySelectorAll('html, #log, #cards')].every(e => e.scrollWidth <= e.clientWidth)"
    )
    for control in page.locator("button:visible, input, #new").all():
        expect(control).to_be_in_viewport(ratio=0.99)


def test_refunds_are_decided_by_keyboard_and_the_focus_is_never_lost(page: Page, chat: Chat) -> None:
    chat.start()
    page.goto(chat.url)
    expect(button(page, "Send")).to_be_enabled()
    expect(page.get_by_label("Message")).to_be_focused()
    page.keyboard.type("Please refund my kettle and my lamp\n")
    tab_to(page, button(card(page, KETTLE), "Approve"), "Shift+Tab")
    page.keyboard.press("Enter")
    expect(card(page, KETTLE)).to_contain_text("Approved")
    expect(button(card(page, LAMP), "Approve")).to_be_enabled()
    expect(card(page, KETTLE)).to_be_focused()
    page.keyboard.press("Tab")
    expect(button(card(page, LAMP), "Approve")).to_be_focused()
    page.keyboard.press("Space")
    expect(page.locator(".card")).to_have_count(0)
    expect(page.get_by_label("Message")).to_be_focused()
    assert chat.payments() == ["A1", "A2"]


def test_a_reply_is_scrolled_stopped_and_continued_by_keyboard(page: Page, chat: Chat, model: HeldModel) -> None:
    begin_reply(page, chat, model)
    expect(page.get_by_label("Message")).to_be_focused()
    model.say("line\n" * 100 + "end")
    expect(page.get_by_role("log")).to_contain_text("end")
    tab_to(page, page.get_by_role("log"), "Shift+Tab")
    page.keyboard.press("Home")
    expect(page.locator(".user")).to_be_in_viewport()

    tab_to(page, button(page, "Stop"), "Tab")
    page.keyboard.press("Enter")
    assert model.hung_up.wait(60)
    expect(page.get_by_label("Message")).to_be_focused()
    tab_to(page, button(page, "Continue"), "Shift+Tab")
    page.keyboard.press("Enter")
    model.finish("Good evening.")
    expect_replies(page, ["Good evening."])
    expect(page.get_by_label("Message")).to_be_focused()


def test_a_link_keeps_the_focus_when_the_list_changes(page: Page, chat: Chat) -> None:
    ask_for_refund(page, chat)
    link = page.get_by_role("link", name="Please refund my kettle")
    tab_to(page, link, "Shift+Tab")
    page.request.post(f"{chat.url}/threads/other/say", data={"text": "Hello"})
    expect(page.get_by_role("link", name="Hello")).to_be_visible()
    expect(link).to_be_focused()


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_every_state_is_legible_on_a_phone(
    page: Page, chat: Chat, model: HeldModel, theme: Literal["light", "dark"]
) -> None:
    page.set_viewport_size({"width": 360, "height": 640})
    page.emulate_media(color_scheme=theme)
    ask_for_refund(page, chat, "my kettle and my lamp " + "x" * 200)
    button(card(page, KETTLE), "Approve").click()
    expect(card(page, KETTLE)).to_contain_text("Approved")
    say(page, "yes")
    expect(page.get_by_role("status")).not_to_be_empty()
    chat.kill()
    expect(page.get_by_role("alert")).not_to_be_empty()
    expect_legible(page)

    chat.start(model.url)
    page.get_by_role("link", name="New chat").click()
    expect(page.get_by_text("Try:")).to_be_visible()
    expect_legible(page)
    say(page, "Hello")
    model.say("Good ")
    expect(page.locator(".assistant")).to_have_text("Good")
    expect_legible(page)
