"""The chat on the server's page."""

import re

import pytest
from playwright.sync_api import Page, Route, expect

from chat_servers import Chat, HeldModel
from ui_server import Served, ask_for_refund, button, expect_status, message_box, replies, said, say

LONG_REPLY = "".join(f"Line {number}\n\n" for number in range(80))


def begin_reply(page: Page, served: Served, model: HeldModel, graph: str = "held") -> None:
    page.goto(served.link(graph))
    say(page, "Hello")
    expect(page.locator(".log .waiting")).to_have_text("Working")
    model.say("Good ")
    expect(replies(page)).to_have_text("Good")


@pytest.mark.parametrize(("graph", "node"), [("held", "model"), ("held_inside", "agent/model")])
def test_words_stream_in_while_their_node_is_lit(
    page: Page, served: Served, model: HeldModel, graph: str, node: str
) -> None:
    begin_reply(page, served, model, graph)
    expect(page.locator(f'#graph .running[data-node="{node}"]')).to_be_visible()
    expect(page.locator("#timeline [aria-selected=true]")).to_have_text("modelrunning")
    model.say("**day**,\n\ndata: ")
    expect(replies(page).locator("strong")).to_have_text("day")
    model.finish("Ada.")
    expect_status(page, "done")
    expect(replies(page).locator("p")).to_have_text(["Good day,", "data: Ada."])
    expect(page.locator("#graph .running")).to_have_count(0)
    expect(page.locator(".log .waiting")).to_be_empty()


def test_a_reload_and_a_second_tab_join_a_reply_from_its_start(page: Page, served: Served, model: HeldModel) -> None:
    begin_reply(page, served, model)
    page.reload()
    other = page.context.new_page()
    other.goto(page.url)
    model.say("day")
    for tab in (page, other):
        expect(replies(tab)).to_have_text("Good day")
        expect(said(tab)).to_have_text("Hello")
    model.finish(".")
    for tab in (page, other):
        expect_status(tab, "done")
        expect(replies(tab)).to_have_text("Good day.")


def test_stop_ends_a_slow_reply_and_continue_asks_again(page: Page, served: Served, model: HeldModel) -> None:
    begin_reply(page, served, model)
    message_box(page).fill("Faster!")
    message_box(page).press("Enter")
    expect(page.locator(".composer [role=alert]")).to_contain_text("Not sent")
    button(page, "Stop").press("Enter")
    assert model.hung_up.wait(60)
    expect_status(page, "stopped")
    expect(replies(page)).to_have_count(0)
    expect(message_box(page)).to_be_focused()
    expect(message_box(page)).to_have_value("Faster!")
    button(page, "Continue").click()
    model.finish("Good evening.")
    expect(replies(page)).to_have_text("Good evening.")
    expect(button(page, "Stop")).to_be_hidden()


def test_a_reply_that_a_crash_cut_off_is_written_anew(page: Page, served: Served, model: HeldModel) -> None:
    begin_reply(page, served, model)
    served.kill()
    expect(page.locator("#offline")).to_be_visible()
    assert model.hung_up.wait(60)
    served.start()
    model.say("Welcome ")
    expect(replies(page)).to_have_text(["Welcome"])
    model.finish("back.")
    expect_status(page, "done")
    expect(replies(page)).to_have_text(["Welcome back."])
    expect(page.locator("#offline")).to_be_empty()


def test_a_message_that_is_not_sent_does_not_look_sent(page: Page, served: Served) -> None:
    page.goto(served.link("shop"))
    expect(page.locator(".log")).to_contain_text("Write a message")
    served.kill()
    say(page, "Anybody?")
    expect(page.locator(".composer [role=alert]")).to_contain_text("Not sent")
    expect(said(page)).to_have_count(0)
    served.start()
    page.reload()
    expect(message_box(page)).to_have_value("Anybody?")
    button(page, "Send").click()
    expect(replies(page)).to_have_text("Anybody?")
    expect(message_box(page)).to_have_value("")


def test_a_message_whose_response_is_lost_is_known_to_be_sent(page: Page, served: Served) -> None:
    def lose_response(route: Route) -> None:
        route.fetch()
        route.abort()

    page.goto(served.link("shop"))
    page.route(re.compile("/runs"), lose_response, times=1)
    say(page, "Hello")
    expect(replies(page)).to_have_text("Hello")
    expect(message_box(page)).to_have_value("")
    expect(page.locator(".composer [role=alert]")).to_be_empty()


@pytest.mark.parametrize("graph", ["shop", "desk"])
def test_the_whole_transcript_stays_after_a_summary(page: Page, served: Served, graph: str) -> None:
    ask_for_refund(page, served, "kettle", graph=graph)
    button(page, "Approve").click()
    texts = ["Done: paid 1006 cents for the kettle"]
    for number in range(7):
        expect(replies(page)).to_have_text(texts)
        expect_status(page, "done")
        texts.append(f"turn {number}")
        say(page, texts[-1])
    for _ in ("live", "after a reload"):
        expect(replies(page)).to_have_text(texts)
        expect(said(page)).to_have_text(["refund kettle", *texts[1:]])
        expect(page.locator(".conversation .summary")).not_to_have_count(0)
        page.reload()
    [thread] = served.call("/threads/search", {})
    assert "paid 1006" not in str(thread["values"])


def test_tool_calls_are_folded(page: Page, served: Served) -> None:
    page.goto(served.link("agent", served.run("agent", {"messages": "add 20 22"})))
    calls = page.locator(".conversation details.call")
    expect(calls.locator("> summary")).to_have_text(["callsadd{a: 20, b: 22}", 'result ofadd"42"'])
    expect(calls.last.locator("p")).to_be_hidden()
    calls.last.locator("> summary").press("Enter")
    expect(calls.last.locator("p")).to_be_visible()
    say(page, "Thanks")
    expect(replies(page)).to_have_count(2)
    expect(calls.last.locator("p")).to_be_visible()


def test_the_user_can_scroll_up_during_a_long_reply(page: Page, served: Served, model: HeldModel) -> None:
    begin_reply(page, served, model)
    model.say(LONG_REPLY)
    expect(page.get_by_role("log").get_by_text("Line 79")).to_be_in_viewport()
    page.get_by_role("log").evaluate("log => log.scrollTo(0, 0)")
    model.finish("The end")
    expect_status(page, "done")
    expect(replies(page)).to_contain_text("The end")
    expect(said(page)).to_be_in_viewport()


def test_back_and_forward_go_between_threads(page: Page, served: Served) -> None:
    for text in ("First", "Second"):
        served.run("shop", {"messages": text})
    page.goto(served.link("shop"))
    for text in ("First", "Second"):
        page.get_by_role("link", name=text).click()
        expect(said(page)).to_have_text(text)
    message_box(page).fill("A draft")
    page.go_back()
    expect(said(page)).to_have_text("First")
    expect(page.locator("#timeline")).not_to_contain_text("Second")
    expect(message_box(page)).to_have_value("")
    page.go_forward()
    expect(message_box(page)).to_have_value("A draft")
    expect(page).to_have_title("Second · shop")


def test_an_address_of_nothing_says_so(page: Page, served: Served) -> None:
    thread = served.run("shop", {"messages": "Hello"})
    for link, words in [
        (served.link("gone"), "no graph named gone"),
        (served.link("shop", "x/../y"), "is a UUID"),
        (served.link("chat", thread), "belongs to"),
        (served.link("shop", "00000000-0000-4000-8000-000000000000"), "no such thread"),
    ]:
        page.goto(link)
        expect(page.locator("main")).to_contain_text(words)


def test_the_example_refunds_without_a_key_and_ends_on_ctrl_c(page: Page, chat: Chat) -> None:
    chat.example = "support_server"
    chat.start()
    page.goto(chat.url)
    say(page, "Please refund my kettle")
    expect(page.locator(".question")).to_contain_text("Refund the kettle (order A1), 3900 cents?")
    button(page, "Approve").click()
    expect(replies(page)).to_have_text("Done: 3900 cents were paid back for the kettle.")
    assert chat.payments() == ["A1"]
    assert chat.interrupt() == 0


def test_a_message_whose_answer_a_reload_cuts_off_leaves_the_box(page: Page, served: Served) -> None:
    page.goto(served.link("shop"))
    # The request arrives, and the page hears nothing of it.
    page.route(re.compile("/events"), lambda route: route.abort())
    page.reload()
    arrived: list[int] = []
    page.route(re.compile("/runs"), lambda route: arrived.append(route.fetch().status))
    say(page, "Hello")
    while not arrived:
        page.wait_for_timeout(20)
    expect(message_box(page)).to_have_value("Hello")
    page.unroute(re.compile("/events"))
    page.reload()
    expect(replies(page)).to_have_text(["Hello"])
    expect(message_box(page)).to_have_value("")
