"""The timeline on the server's page, and branches from it."""

import re

from playwright.sync_api import Locator, Page, expect

from ui_server import Served, ask_for_refund, button, cards, expect_status, replies, said, say


def row(page: Page, text: str) -> Locator:
    return page.locator("#timeline").get_by_role("option").filter(has_text=text)


def chosen(page: Page) -> Locator:
    return page.locator("#timeline").get_by_role("option", selected=True)


def test_a_step_shows_its_writes_time_and_tokens_and_stays_chosen(page: Page, served: Served) -> None:
    thread = served.run("shop", {"messages": "Hello"})
    page.goto(served.link("shop", thread))
    expect(chosen(page)).to_contain_text(re.compile(r"230 tok · \d"))
    expect(page.locator("#step > .about")).to_contain_text(re.compile(r"took \d.*200 tokens in, 30 out"))
    expect(page.locator("#step .message")).to_contain_text("Hello")

    row(page, "input").click()
    expect(page).to_have_url(re.compile("&step=2$"))
    served.run("shop", {"messages": "Again"}, thread)
    for _ in ("live", "after a reload"):
        expect(replies(page)).to_have_count(2)
        expect(chosen(page)).to_have_text("#2inputHello")
        page.reload()
    say(page, "Once more")
    expect(chosen(page)).to_contain_text("modelOnce more")
    expect(page).not_to_have_url(re.compile("step="))


def test_a_message_is_edited_and_the_chat_goes_on_from_there(page: Page, served: Served) -> None:
    thread = served.run("shop", {"messages": "Hello"})
    served.run("shop", {"messages": "Tea, please"}, thread)
    served.run("shop", {"messages": "With milk"}, thread)
    page.goto(served.link("shop", thread))
    row(page, "inputTea").click()
    button(page, "Edit and branch").click()
    page.get_by_label("3. user").fill("Coffee, please")
    button(page, "Run branch").click()
    expect(replies(page)).to_have_text(["Hello", "Coffee, please"])
    expect(said(page)).to_have_text(["Hello", "Coffee, please"])
    expect(page.locator("#timeline .badge.branch")).to_have_count(1)

    # The old branch is still there to go back to.
    row(page, "modelWith milk").click()
    button(page, "Edit and branch").click()
    button(page, "Run branch").click()
    expect(said(page)).to_have_text(["Hello", "Tea, please", "With milk"])


def test_a_branch_sets_values_and_not_what_goes_to_their_reducers(page: Page, served: Served) -> None:
    thread = served.run("counter", {"target": 3})
    page.goto(served.link("counter", thread))
    row(page, "tick").first.click()
    button(page, "Edit and branch").click()
    dialog = page.get_by_role("dialog")
    dialog.get_by_label("target").fill("2")
    dialog.get_by_label("log").fill("[1]")
    button(page, "Run branch").click()
    expect(dialog.get_by_role("alert")).to_contain_text("`log` does not fit")
    dialog.get_by_label("log").fill('["edited"]')
    button(page, "Run branch").click()
    expect(page.locator(".state")).to_contain_text('log["edited", "tick 2", "done"]')
    assert served.call(f"/threads/{thread}")["values"] == {"count": 2, "target": 2, "log": ["edited", "tick 2", "done"]}


def test_a_branch_says_that_it_leaves_a_question_and_asks_anew(page: Page, served: Served) -> None:
    ask_for_refund(page, served, "kettle")
    row(page, "input").click()
    button(page, "Edit and branch").press("Enter")
    expect(page.get_by_role("dialog")).to_contain_text("leaves 1 open question")
    page.keyboard.press("Escape")
    expect(button(page, "Edit and branch")).to_be_focused()
    page.keyboard.press("Enter")
    page.get_by_label("1. user").fill("refund lamp")
    button(page, "Run branch").click()
    expect(cards(page)).to_contain_text(["lamp"])
    button(page, "Approve").click()
    expect_status(page, "done")
    assert served.payments() == ["lamp 1004"]


def test_a_long_thread_builds_what_is_in_view_and_is_sent_once(page: Page, served: Served) -> None:
    thread = served.run("monologue", {"wanted": 10_000}, config={"recursion_limit": 20_000}, durability="async")
    page.add_init_script(
        """const parse = JSON.parse;
        window.stepsSent = 0;
        JSON.parse = (...given) => {
          const value = parse(...given);
          window.stepsSent += value?.reading?.steps.length ?? 0;
          return value;
        };"""
    )
    page.goto(served.link("monologue", thread))
    expect(replies(page).last).to_be_in_viewport()
    expect(replies(page).last).to_contain_text("reply 10000 ")
    say(page, "One more")
    expect(chosen(page)).to_contain_text("reply 10001 ")
    expect(page.locator("#panel")).to_contain_text("turns10001")
    assert 10_000 < page.evaluate("window.stepsSent") < 10_020

    page.get_by_label("Find in steps").fill("reply 7321 ")
    page.keyboard.press("Enter")
    expect(page.locator("#panel")).to_contain_text("turns7321")
    page.get_by_role("button", name="9,952 earlier").click()
    expect(replies(page).first).to_contain_text("reply 9903 ")
    assert page.locator("*").count() < 2000


def test_a_branch_has_the_states_types_and_keeps_its_edits_until_cancel(page: Page, served: Served) -> None:
    thread = served.run("order", {"item": "tea", "seconds": 500})
    page.goto(served.link("order", thread))
    dialog = page.get_by_role("dialog")
    row(page, "input").click()
    button(page, "Edit and branch").click()
    dialog.get_by_label("count").fill("4")
    button(dialog, "Cancel").click()
    button(page, "Edit and branch").click()
    dialog.get_by_label("street").fill("Elm Road")
    dialog.get_by_label("speed").select_option("express")
    dialog.get_by_label("seconds").fill("")
    page.keyboard.press("Escape")
    button(page, "Edit and branch").click()
    button(page, "Run branch").click()
    expect(page.locator(".state")).to_contain_text("Elm Road")
    values = served.call(f"/threads/{thread}")["values"]
    assert values["delivery"] == {"street": "Elm Road", "speed": "express", "floor": None}
    assert (values["item"], values["count"], values["seconds"]) == ("tea", 0, None)
