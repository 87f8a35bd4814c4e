"""The forms of the server's page: for input, and for answers."""

import re

from playwright.sync_api import Page, expect

from ui_server import Served, button, cards, expect_status


def test_a_graph_without_messages_is_run_and_answered_through_forms(page: Page, served: Served) -> None:
    page.goto(served.link("order"))
    form = page.locator(".composer")
    expect(form.locator("label > span:first-child")).to_have_text(
        ["item (required)", "count", "is_gift", "seconds", "name"]
    )
    expect(form).to_contain_text("What is wanted.")
    form.get_by_label("item").fill("42")
    form.get_by_label("count").fill("-1")
    form.get_by_label("is_gift").select_option("yes")
    form.get_by_label("name").fill("Ada")
    button(page, "Run").click()
    expect(form.get_by_role("alert")).to_contain_text("the field `count` does not fit", ignore_case=True)
    form.get_by_label("count").fill("9007199254740993")
    button(page, "Run").click()

    expect(cards(page)).to_contain_text(["Place the order?"])
    expect(cards(page)).to_contain_text("3 days left")
    button(page, "Yes").click()
    cards(page).get_by_label("street").fill("Elm Road")
    button(page, "Answer").click()
    expect(cards(page).get_by_role("alert")).to_have_text("speed needs a value.")
    cards(page).get_by_label("speed").select_option("express")
    button(page, "Answer").click()
    expect(cards(page)).to_contain_text("A note for the driver?")
    cards(page).get_by_label("Answer").fill("Ring twice")
    button(page, "Answer").click()
    expect(cards(page)).to_contain_text("at_most500")
    cards(page).get_by_label("Answer", exact=True).fill("50")
    button(page, "Answer").click()
    expect(cards(page).get_by_role("alert")).to_contain_text("expected u32")
    cards(page).get_by_label("Kind of Answer").select_option("JSON")
    button(page, "Answer").click()

    expect_status(page, "done")
    expect(page.locator(".state")).to_contain_text("count9007199254740993")
    [thread] = served.call("/threads/search", {})
    assert thread["values"] == {
        "item": "42",
        "count": 9007199254740993,
        "is_gift": True,
        "seconds": None,
        "delivery": {"street": "Elm Road", "speed": "express", "floor": None},
        "log": ["Ada said Some(true)", "Ring twice, tip 50"],
    }


def test_without_a_schema_the_defaults_tell_the_types_and_json_is_at_hand(page: Page, served: Served) -> None:
    page.goto(served.link("nested"))
    page.get_by_label("text", exact=True).fill(" 7 ")
    page.get_by_label("ask", exact=True).select_option("no")
    button(page, "Write as JSON").click()
    whole = page.get_by_label("Input", exact=True)
    expect(whole).to_have_value('{\n  "text": " 7 ",\n  "ask": false\n}')
    whole.fill('{"text": "tea"')
    button(page, "Run").click()
    expect(page.locator(".composer [role=alert]")).to_have_text("Input must be JSON.")
    whole.fill('{"text": "tea"}')
    button(page, "Run").click()
    expect(page.locator(".state")).to_contain_text('text"[TEA]"')


def test_the_inbox_has_all_graphs_questions_with_the_nearest_deadline_first(page: Page, served: Served) -> None:
    served.run("shop", {"messages": "refund kettle"})
    order = served.run("order", {"item": "tea"}, context={"name": "Bo"})
    served.run("survey", {"topic": "cats"})
    served.run("chat", {"messages": "No question here"})
    page.goto(f"{served.url}/ui?inbox")
    expect(cards(page).locator(".source a")).to_have_text(["refund kettle", "item: tea", "topic: cats", "topic: cats"])
    expect(page.locator("#waiting")).to_have_text("3")

    button(page, "No").click()
    expect(cards(page).last).to_contain_text("where_to")
    # The answer's run has the context that another client began the thread with.
    assert served.call(f"/threads/{order}")["values"]["log"] == ["Bo said Some(false)"]


def test_a_question_closes_at_its_deadline(page: Page, served: Served) -> None:
    page.goto(served.link("order", served.run("order", {"item": "tea", "seconds": 1})))
    expect(page.locator(".state")).to_contain_text("nobody said None")
    expect(button(page, "Yes")).to_have_count(0)


def test_a_failed_run_says_why_and_can_be_tried_again(page: Page, served: Served) -> None:
    thread = served.run("order", {"item": "trouble"})
    page.goto(served.link("order", thread))
    expect_status(page, "failed")
    expect(page.locator(".stopped")).to_contain_text("a secret went wrong")
    expect(page.locator("#step")).to_contain_text("a journalled secret")
    button(page, "Try again").click()
    expect(page.locator("#step .card.bad")).to_have_count(2)


def test_a_required_text_is_not_sent_empty(page: Page, served: Served) -> None:
    page.goto(served.link("order"))
    button(page, "Run").click()
    expect(page.locator(".composer [role=alert]")).to_have_text("item needs a value.")
    assert served.call("/threads/search", {}) == []


def test_entries_outlive_a_reload_and_back(page: Page, served: Served) -> None:
    def leave_and_return() -> None:
        page.reload()
        page.get_by_role("link", name="Inbox").click()
        page.go_back()

    page.goto(served.link("order"))
    page.get_by_label("item").fill("tea")
    page.get_by_label("is_gift").select_option("yes")
    page.get_by_label("name", exact=True).fill("Ada")
    leave_and_return()
    button(page, "Run").click()
    button(page, "Yes").click()
    page.get_by_label("street").fill("Elm Road")
    page.get_by_label("speed").select_option("express")
    leave_and_return()
    button(page, "Answer").click()
    expect(cards(page)).to_contain_text("A note for the driver?")
    expect(page.locator(".state")).to_contain_text(re.compile('"tea".*is_gifttrue.*Ada said'))
    page.get_by_role("link", name="New").click()
    expect(page.get_by_label("item")).to_have_value("")


def test_json_keeps_the_form_and_refuses_a_key_that_is_no_input(page: Page, served: Served) -> None:
    page.goto(served.link("order"))
    page.get_by_label("count").fill("12x")
    button(page, "Write as JSON").click()
    expect(page.locator(".composer")).to_contain_text("count must be a number.")
    page.get_by_label("count").fill("12")
    button(page, "Write as JSON").click()
    whole = page.get_by_label("Input", exact=True)
    expect(whole).to_have_value('{\n  "count": 12\n}')
    whole.fill('{"item": "tea", "cuont": 3}')
    page.reload()
    button(page, "Run").click()
    expect(page.locator(".composer [role=alert]")).to_contain_text("There is no input cuont")
    button(page, "Discard the JSON").click()
    expect(page.get_by_label("count")).to_have_value("12")
