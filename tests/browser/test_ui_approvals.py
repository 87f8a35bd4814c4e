"""Approvals on the server's page, in the chat and in the inbox."""

import json
import re

import pytest
from playwright.sync_api import Page, Route, expect

from access import tab_to
from ui_server import Served, ask_for_refund, button, cards, expect_status, message_box, replies, said, say

VIEWS = pytest.mark.parametrize("view", ["chat", "inbox"])


def ask_in(view: str, page: Page, served: Served, *items: str) -> None:
    ask_for_refund(page, served, *items)
    if view == "inbox":
        page.get_by_role("link", name="Inbox").click()
        expect(page.locator(".inbox .asked")).to_contain_text(items)


def decide_on_last(page: Page, decision: str) -> None:
    """By key, because another call's result may move the card at any moment, and it then takes no click."""
    button(cards(page).last, decision).press("Enter")


def second_tab(page: Page) -> Page:
    other = page.context.new_page()
    other.goto(page.url)
    return other


def freeze(page: Page) -> None:
    """Has the page take itself for hidden, so that it learns nothing new."""
    page.evaluate(
        """() => {
          Object.defineProperty(document, "hidden", { value: true, configurable: true });
          document.dispatchEvent(new Event("visibilitychange"));
        }"""
    )


def thaw(page: Page) -> None:
    page.evaluate("delete document.hidden; document.dispatchEvent(new Event('visibilitychange'))")


@VIEWS
def test_a_card_shows_the_call_and_its_deadline(page: Page, served: Served, view: str) -> None:
    ask_in(view, page, served, "kettle")
    expect(cards(page).locator(".asked > *")).to_have_text(["refund", "cents1006", 'item"kettle"'])
    expect(cards(page)).to_contain_text("3 hours left")


@VIEWS
def test_a_double_click_approves_only_the_first_of_two(page: Page, served: Served, view: str) -> None:
    ask_in(view, page, served, "kettle", "lamp")
    second = cards(page).last.bounding_box()
    button(cards(page).first, "Approve").dblclick(delay=60)
    expect(cards(page).first).to_contain_text("Approved")
    expect(button(cards(page).last, "Approve")).to_be_enabled()
    if view == "inbox":
        assert cards(page).last.bounding_box() == second
    decide_on_last(page, "Reject")
    page.locator("#threads a").click()
    expect(replies(page)).to_contain_text("paid 1006 cents for the kettle")
    assert served.payments() == ["kettle 1006"]


@VIEWS
def test_a_card_that_has_just_appeared_takes_no_click(page: Page, served: Served, view: str) -> None:
    thread = served.run("shop", {"messages": "Hello"})
    page.goto(served.link("shop", thread) if view == "chat" else f"{served.url}/ui?inbox")
    page.evaluate(
        """() => new MutationObserver((_, observer) => {
          const approve = document.querySelector(".question .primary");
          if (!approve) return;
          observer.disconnect();
          window.wasClicked = true;
          approve.dispatchEvent(new MouseEvent("click", { bubbles: true, cancelable: true, detail: 1 }));
        }).observe(document.body, { childList: true, subtree: true })"""
    )
    posts: list[str] = []
    page.on("request", lambda request: posts.append(request.url) if request.method == "POST" else None)
    served.run("shop", {"messages": "refund kettle"}, thread)
    expect(button(page, "Approve")).to_be_enabled()
    assert (page.evaluate("window.wasClicked"), posts) == (True, [])


@VIEWS
def test_a_stale_card_cannot_answer_the_question_that_took_its_place(page: Page, served: Served, view: str) -> None:
    ask_in(view, page, served, "kettle")
    freeze(page)
    [thread] = served.call("/threads/search", {})
    served.run("shop", {"messages": "refund piano"}, thread["thread_id"])
    button(page, "Approve").click()
    expect(cards(page)).to_contain_text("Your answer was not used")
    expect(cards(page).get_by_role("alert")).to_be_empty()
    thaw(page)
    expect(cards(page).last).to_contain_text("piano")
    assert served.payments() == []


@VIEWS
def test_an_answer_in_a_second_tab_shows_in_the_first(page: Page, served: Served, view: str) -> None:
    ask_in(view, page, served, "kettle", "lamp")
    other = second_tab(page)
    button(cards(other).first, "Approve").click()
    expect(cards(page).first).to_contain_text("answered elsewhere")
    expect(button(page, "Approve")).to_have_count(1)


@VIEWS
def test_a_card_stays_open_while_the_tool_of_another_runs(page: Page, served: Served, view: str) -> None:
    ask_in(view, page, served, "kettle", "lamp")
    (served.data / "hold-kettle").touch()
    button(cards(page).first, "Approve").click()
    expect(page.locator("#threads")).to_contain_text("running")
    if view == "inbox":
        with page.expect_response(re.compile("questions=true")):
            pass
    else:
        page.reload()
    decide_on_last(page, "Approve")
    expect(cards(page).last).to_contain_text("Approved")
    (served.data / "hold-kettle").unlink()
    expect(page.locator("#threads")).to_contain_text("done")
    assert served.payments() == ["kettle 1006", "lamp 1004"]


@VIEWS
def test_an_answer_whose_run_is_cancelled_opens_its_card_again(page: Page, served: Served, view: str) -> None:
    ask_in(view, page, served, "kettle", "lamp")
    (served.data / "hold-kettle").touch()
    button(cards(page).first, "Approve").click()
    expect(page.locator("#threads")).to_contain_text("running")
    decide_on_last(page, "Approve")
    expect(cards(page).last).to_contain_text("Approved")
    assert page.request.post(f"{served.url}/runs/cancel", data={"status": "pending"}).ok
    (served.data / "hold-kettle").unlink()
    expect(cards(page).last.get_by_role("alert")).to_contain_text("was not used")
    decide_on_last(page, "Approve")
    expect(page.locator("#threads")).to_contain_text("done")
    assert served.payments() == ["kettle 1006", "lamp 1004"]


@VIEWS
def test_back_shows_no_card_that_was_answered_meanwhile(page: Page, served: Served, view: str) -> None:
    ask_in(view, page, served, "kettle")
    other = second_tab(page)
    page.goto(served.model_url)
    button(other, "Approve").click()
    expect(other.locator("main")).to_contain_text("Done: paid" if view == "chat" else "No question waits")
    response = page.go_back()
    assert response and response.headers["cache-control"] == "no-store"
    expect(page.locator("main")).to_contain_text("Done: paid" if view == "chat" else "No question waits")
    expect(cards(page)).to_have_count(0)


@VIEWS
def test_an_approval_while_the_server_is_down_can_be_given_again(page: Page, served: Served, view: str) -> None:
    ask_in(view, page, served, "kettle")
    served.kill()
    button(page, "Approve").click()
    expect(cards(page).get_by_role("alert")).to_contain_text("could not be reached")
    expect(page.locator("#offline")).to_be_visible()
    served.start()
    expect(page.locator("#offline")).to_be_empty()
    decide_on_last(page, "Approve")
    expect(page.locator("#threads")).to_contain_text("done")
    assert served.payments() == ["kettle 1006"]


def test_an_approval_whose_response_is_lost_pays_once(page: Page, served: Served) -> None:
    def lose_response(route: Route) -> None:
        route.fetch()
        route.abort()

    ask_for_refund(page, served, "kettle")
    freeze(page)
    page.route(re.compile("/runs"), lose_response, times=1)
    button(page, "Approve").click()
    expect(cards(page).get_by_role("alert")).to_contain_text("try again")
    button(page, "Approve").click()
    expect(cards(page)).to_contain_text("Approved")
    thaw(page)
    expect_status(page, "done")
    assert served.payments() == ["kettle 1006"]


def test_yes_under_a_card_is_not_sent_and_says_why(page: Page, served: Served) -> None:
    ask_for_refund(page, served, "kettle")
    say(page, "yes")
    expect(page.locator(".composer [role=alert]")).to_contain_text("Answer the question above first")
    expect(message_box(page)).to_have_value("yes")
    expect(said(page)).to_have_text(["refund kettle"])

    page.get_by_role("button", name="Send anyway").click()
    expect(replies(page)).to_have_text(["yes"])
    expect(cards(page)).to_have_count(0)
    assert served.payments() == []


def test_a_tab_that_has_not_seen_the_question_cannot_drop_it(page: Page, served: Served) -> None:
    thread = served.run("shop", {"messages": "Hello"})
    page.goto(served.link("shop", thread))
    expect_status(page, "done")
    freeze(page)
    served.run("shop", {"messages": "refund kettle"}, thread)
    say(page, "yes")
    expect(page.locator(".composer [role=alert]")).to_contain_text("waits for the answer")
    thaw(page)
    expect(cards(page)).to_contain_text("kettle")
    expect(message_box(page)).to_have_value("yes")


@pytest.mark.parametrize("graph", ["shop", "desk"])
def test_calls_can_be_edited_rejected_and_answered(page: Page, served: Served, graph: str) -> None:
    ask_for_refund(page, served, "kettle", "lamp", "sofa", graph=graph)
    expect(page.locator(".conversation .call")).to_contain_text(["kettle", "lamp", "sofa"])
    edited, rejected, answered = cards(page).all()
    button(edited, "Edit").click()
    edited.get_by_label("cents").fill("a lot")
    button(edited, "Approve as edited").click()
    expect(edited.get_by_role("alert")).to_have_text("cents must be a number.")
    edited.get_by_label("cents").fill("18446744073709551615")
    edited.get_by_label("cents").press("Enter")
    expect(edited.locator(".verdict")).to_have_text("Approved as edited")
    rejected.get_by_label("Reason").fill("It was a gift")
    rejected.get_by_label("Reason").press("Enter")
    expect(rejected.locator(".verdict")).to_have_text("Rejected")
    expect_status(page, "waiting")
    button(answered, "Respond").press("Enter")
    answered.get_by_label("Result").fill("paid by hand")
    button(answered, "Send result").press("Enter")
    expect(replies(page).last).to_contain_text(re.compile("for the kettle.*It was a gift.*paid by hand", re.DOTALL))
    assert served.payments() == ["kettle 18446744073709551615"]


@VIEWS
def test_the_focus_stays_after_approve_by_keyboard(page: Page, served: Served, view: str) -> None:
    ask_in(view, page, served, "kettle", "lamp")
    button(cards(page).first, "Approve").focus()
    page.keyboard.down("Enter")
    expect(cards(page).first).to_be_focused()
    tab_to(page, button(cards(page).last, "Approve"))
    # The key is still held, and repeats.
    page.keyboard.down("Enter")
    page.keyboard.up("Enter")
    expect(page.locator("#threads")).to_contain_text("waiting")
    expect(button(cards(page).last, "Approve")).to_be_focused()
    page.keyboard.press("Enter")
    expect(message_box(page) if view == "chat" else cards(page).last).to_be_focused()
    expect(page.locator("#threads")).to_contain_text("done")
    assert served.payments() == ["kettle 1006", "lamp 1004"]


def ask_about(page: Page, served: Served, view: str, arguments: dict[str, object]) -> None:
    thread = served.run("shop", {"messages": f"call {json.dumps(arguments)}"})
    page.goto(served.link("shop", thread) if view == "chat" else f"{served.url}/ui?inbox")


@VIEWS
def test_a_card_leaves_nothing_out_however_long_or_deep(page: Page, served: Served, view: str) -> None:
    deep = {"a": {"b": {"c": {"d": {"e": [*range(150), "last of the list"]}}}}}
    ask_about(page, served, view, {"item": "long " * 1500 + "TAIL", "cents": 1, "more": deep})
    asked = cards(page).locator(".asked")
    expect(asked).to_contain_text("TAIL", use_inner_text=True)
    expect(asked.get_by_text("last of the list")).to_be_visible()
    expect(asked.get_by_role("button")).to_have_count(0)
    expect(cards(page).locator(".wording")).to_be_in_viewport()


@VIEWS
def test_characters_that_hide_or_reorder_are_written_out(page: Page, served: Served, view: str) -> None:
    item = "\u202eelttek\u202c\u200b\U000e0041 \u2764\ufe0f\ufe0f"
    ask_about(page, served, view, {"item": item, "cents": 1, "no\u00adte": ["\u2066"]})
    expect(cards(page).locator(".asked .entry")).to_have_text(
        [
            "cents1",
            'item"\\u{202e}elttek\\u{202c}\\u{200b}\\u{e0041} \u2764\ufe0f\\u{fe0f}"',
            'no\\u{ad}te["\\u{2066}"]',
        ]
    )


def test_new_cards_that_do_not_fit_are_shown_from_the_top(page: Page, served: Served) -> None:
    page.set_viewport_size({"width": 375, "height": 560})
    ask_for_refund(page, served, "kettle", "lamp", "sofa")
    expect(cards(page).first).to_be_in_viewport(ratio=1)
    expect(button(cards(page).last, "Approve")).not_to_be_in_viewport()
    for answered, card in enumerate(cards(page).all()):
        expect(page.locator(".conversation .tool")).to_have_count(answered)
        button(card, "Approve").press("Enter")
    expect(replies(page).last).to_contain_text("for the sofa")
    expect(replies(page).last).to_be_in_viewport()


@VIEWS
def test_clicks_that_go_on_never_reach_a_new_card(page: Page, served: Served, view: str) -> None:
    page.clock.install()
    ask_in(view, page, served, "kettle")
    approve = button(page, "Approve")
    expect(approve).to_be_enabled()
    page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 1)
    posts: list[str] = []
    page.on("request", lambda request: posts.append(request.url) if request.method == "POST" else None)
    # The first is the end of a double click, which was meant for another card.
    for count in [2, 1, 1, 1, 1, 1]:
        approve.dispatch_event("click", {"detail": count})
        page.clock.run_for(400)
    expect(approve).to_be_disabled()
    assert posts == []
    page.clock.resume()
    approve.click()
    expect(page.locator("#threads")).to_contain_text("done")


def test_an_edit_changes_only_what_was_touched_and_outlives_a_reload(page: Page, served: Served) -> None:
    ask_about(page, served, "chat", {"item": "two\r\nlines ", "cents": 1})
    button(page, "Edit").click()
    page.get_by_label("cents").fill("")
    button(page, "Approve as edited").click()
    expect(cards(page).get_by_role("alert")).to_have_text("cents needs a value.")
    page.get_by_label("cents").fill("7")
    page.reload()
    expect(page.get_by_label("cents")).to_have_value("7")
    button(page, "Approve as edited").click()
    expect_status(page, "done")
    assert (served.data / "payments").read_bytes() == b"two\r\nlines  7\n"


@VIEWS
def test_what_was_typed_in_a_card_is_shown_when_it_closes(page: Page, served: Served, view: str) -> None:
    ask_in(view, page, served, "kettle")
    other = second_tab(page)
    page.get_by_label("Reason").fill("It was a gift")
    button(other, "Approve").click()
    expect(page.locator("main")).to_contain_text(re.compile("answered elsewhere.*You had written: It was a gift"))
