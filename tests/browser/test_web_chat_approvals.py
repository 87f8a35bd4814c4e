"""The approval cards of `web_chat`: nothing is paid or cancelled that the customer did not mean."""

import pytest
from playwright.sync_api import Locator, Page, expect

from chat_page import (
    KETTLE,
    LAMP,
    PAID,
    ask_for_refund,
    button,
    card,
    expect_replies,
    open_again,
    say,
    stop_polling,
    thread_url,
)
from chat_servers import Chat

BOTH = "my kettle and my lamp"


def middle_of(target: Locator) -> tuple[float, float]:
    box = target.bounding_box()
    assert box
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def record_answers(page: Page) -> list[str]:
    """The list grows by each answer that the page sends."""
    sent: list[str] = []
    page.on("request", lambda request: sent.append(request.url) if request.url.endswith("/answer") else None)
    return sent


def test_an_approval_outlives_the_server_and_pays_once(page: Page, chat: Chat) -> None:
    ask_for_refund(page, chat)
    expect(page.locator(".card")).to_contain_text(KETTLE)
    chat.kill()
    chat.start()
    assert chat.payments() == []
    other = page.context.new_page()
    other.goto(chat.url)
    other.get_by_role("link", name="needs approval").click()
    expect(other.locator(".user")).to_have_text("Please refund my kettle")
    button(other, "Approve").click()
    expect_replies(other, [PAID])
    assert chat.payments() == ["A1"]


def test_a_rejected_refund_is_not_paid(page: Page, chat: Chat) -> None:
    ask_for_refund(page, chat)
    button(page, "Reject").click()
    expect(button(page, "Send")).to_be_enabled()
    expect(page.locator(".assistant")).to_contain_text("Sorry")
    expect(page.locator(".card")).to_have_count(0)
    assert chat.payments() == []


def test_cards_are_in_the_order_of_the_calls(page: Page, chat: Chat) -> None:
    ask_for_refund(page, chat, BOTH)
    expect(page.locator(".card")).to_contain_text([KETTLE, LAMP])

    # The server promises no order.
    url = thread_url(page, chat)
    thread = page.request.get(url).json()
    thread["questions"].reverse()
    page.route(url, lambda route: route.fulfill(json=thread))
    page.reload()
    expect(page.locator(".card")).to_contain_text([KETTLE, LAMP])


@pytest.mark.parametrize("width", [1280, 360])
def test_a_double_click_approves_one_card_and_none_moves(page: Page, chat: Chat, width: int) -> None:
    page.set_viewport_size({"width": width, "height": 640})
    ask_for_refund(page, chat, BOTH)
    answers = record_answers(page)
    places = [card(page, text).bounding_box() for text in [KETTLE, LAMP]]
    approve = button(card(page, KETTLE), "Approve")
    pointer = middle_of(approve)
    approve.dblclick()
    expect(card(page, KETTLE)).to_contain_text("Approved")
    expect(button(card(page, LAMP), "Approve")).to_be_enabled()
    assert [card(page, text).bounding_box() for text in [KETTLE, LAMP]] == places

    # However late the second click comes, it lands on the answered card.
    page.mouse.click(*pointer)
    button(card(page, LAMP), "Reject").click()
    expect(page.locator(".card")).to_have_count(0)
    expect(page.locator(".assistant")).to_contain_text(f"{PAID} Sorry")
    assert len(answers) == 2
    assert chat.payments() == ["A1"]


def test_a_held_enter_approves_one_card_and_sends_nothing(page: Page, chat: Chat) -> None:
    ask_for_refund(page, chat, BOTH)
    page.get_by_label("Message").fill("a draft")
    expect(button(card(page, KETTLE), "Approve")).to_be_enabled()
    button(card(page, KETTLE), "Approve").focus()
    page.keyboard.down("Enter")
    expect(card(page, KETTLE)).to_contain_text("Approved")
    expect(button(card(page, LAMP), "Approve")).to_be_enabled()
    # A key that is down already repeats.
    page.keyboard.down("Enter")
    page.keyboard.up("Enter")
    expect(card(page, KETTLE)).to_be_focused()

    button(card(page, LAMP), "Reject").focus()
    page.keyboard.down("Enter")
    expect(page.get_by_label("Message")).to_be_focused()
    expect(button(page, "Send")).to_be_enabled()
    page.keyboard.down("Enter")
    page.keyboard.up("Enter")
    expect(button(page, "Send")).to_be_enabled()
    expect(page.get_by_label("Message")).to_have_value("a draft")
    assert chat.payments() == ["A1"]


def test_a_card_that_has_just_appeared_or_moved_takes_no_click(page: Page, chat: Chat) -> None:
    page.clock.install(time=0)
    page.clock.pause_at(3600)
    ask_for_refund(page, chat)
    expect(button(page, "Send")).to_be_enabled()
    answers = record_answers(page)
    approve = button(page, "Approve")
    page.mouse.click(*middle_of(approve))
    page.clock.run_for(1000)
    expect(approve).to_be_enabled()

    page.set_viewport_size({"width": 1280, "height": 600})
    expect(approve).to_be_disabled()
    page.mouse.click(*middle_of(approve))
    page.clock.run_for(1000)
    button(page, "Reject").click()
    expect(page.locator(".assistant")).to_contain_text("Sorry")
    assert len(answers) == 1
    assert chat.payments() == []


def test_a_second_tab_catches_up_by_itself(page: Page, chat: Chat) -> None:
    ask_for_refund(page, chat, BOTH)
    place = card(page, LAMP).bounding_box()
    other = open_again(page)
    button(card(other, KETTLE), "Approve").click()
    expect(card(page, KETTLE)).to_contain_text("Answered")
    expect(button(card(page, KETTLE), "Approve")).to_be_hidden()
    assert card(page, LAMP).bounding_box() == place
    button(card(other, LAMP), "Approve").click()
    expect_replies(page, [f"{PAID} Done: 2450 cents were paid back for the lamp."])
    expect(page.locator(".card")).to_have_count(0)


def test_back_shows_what_another_tab_has_answered(page: Page, chat: Chat) -> None:
    ask_for_refund(page, chat)
    for url in [chat.url, f"{chat.url}/threads", thread_url(page, chat)]:
        assert page.request.get(url).headers.get("cache-control") == "no-store"
    other = open_again(page)
    page.get_by_role("link", name="New chat").click()
    expect(page.locator(".card")).to_have_count(0)
    button(other, "Approve").click()
    expect_replies(other, [PAID])
    page.go_back()
    expect_replies(page, [PAID])
    expect(page.locator(".card")).to_have_count(0)


def test_a_page_from_the_back_forward_cache_reads_the_chat_again(page: Page, chat: Chat) -> None:
    ask_for_refund(page, chat)
    stop_polling(page)
    other = open_again(page)
    button(other, "Approve").click()
    expect_replies(other, [PAID])
    expect(page.locator(".card")).to_have_count(1)
    # Playwright turns that cache off, so the test sends its event.
    page.evaluate("dispatchEvent(new PageTransitionEvent('pageshow', { persisted: true }))")
    expect_replies(page, [PAID])
    expect(page.locator(".card")).to_have_count(0)


def test_an_answered_card_in_a_stale_tab_gets_a_calm_sentence(page: Page, chat: Chat) -> None:
    ask_for_refund(page, chat)
    stop_polling(page)
    other = open_again(page)
    button(other, "Approve").click()
    expect_replies(other, [PAID])
    button(page, "Reject").click()
    expect(page.get_by_role("status")).to_have_text("This request has already been answered.")
    expect_replies(page, [PAID])
    assert chat.payments() == ["A1"]


def expect_yes_to_be_refused(page: Page, chat: Chat) -> None:
    say(page, "yes")
    expect(page.get_by_role("status")).to_contain_text("not sent. Please choose Approve or Reject")
    expect(page.get_by_label("Message")).to_have_value("yes")
    expect(page.locator(".user", has_text="yes")).to_have_count(0)
    button(page, "Approve").click()
    expect(page.locator(".assistant").last).to_have_text(PAID)
    assert chat.payments() == ["A1"]


def test_a_typed_yes_does_not_cancel_the_refund(page: Page, chat: Chat) -> None:
    ask_for_refund(page, chat)
    expect_yes_to_be_refused(page, chat)


def test_nor_does_one_from_a_tab_that_has_not_seen_the_card(page: Page, chat: Chat) -> None:
    chat.start()
    page.goto(chat.url)
    say(page, "What did I order?")
    expect_replies(page, ["Your orders: kettle, lamp."])
    stop_polling(page)
    other = open_again(page)
    say(other, "Please refund my kettle")
    expect(card(other, KETTLE)).to_be_visible()
    expect(page.locator(".card")).to_have_count(0)
    expect_yes_to_be_refused(page, chat)


def test_a_card_outlasts_a_click_while_the_server_is_down(page: Page, chat: Chat) -> None:
    ask_for_refund(page, chat)
    chat.kill()
    with page.expect_event("requestfailed", lambda request: request.method == "POST"):
        button(page, "Approve").click()
    expect(page.get_by_role("alert")).to_have_text("The server cannot be reached.")
    expect(button(page, "Approve")).to_be_enabled()
    expect(page.locator(".card")).not_to_contain_text("Approved")
    chat.start()
    button(page, "Approve").click()
    expect_replies(page, [PAID])
    assert chat.payments() == ["A1"]
