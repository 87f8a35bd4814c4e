"""The `web_chat` example, as a customer uses it."""

from collections.abc import Iterator
from http.client import HTTPConnection
from pathlib import Path

import pytest
from playwright.sync_api import Locator, Page, expect

from chat_servers import Chat, HeldModel

MARKUP = '<img src=x onerror="document.title=1"><script>document.title=2</script> &amp; </div>größe'


@pytest.fixture
def chat(tmp_path: Path) -> Iterator[Chat]:
    chat = Chat(tmp_path / "data")
    yield chat
    chat.kill()


@pytest.fixture
def model() -> Iterator[HeldModel]:
    with HeldModel() as model:
        yield model
        model.shutdown()


def button(page: Page, name: str) -> Locator:
    return page.get_by_role("button", name=name)


def say(page: Page, text: str) -> None:
    page.get_by_label("Message").fill(text)
    button(page, "Send").click()


def expect_replies(page: Page, replies: list[str]) -> None:
    """Once the run has ended, so these are the stored ones."""
    expect(page.locator(".assistant")).to_have_text(replies)
    expect(button(page, "Send")).to_be_enabled()
    expect(page.locator(".assistant")).to_have_text(replies)
    expect(page.get_by_role("alert")).to_be_empty()


def ask_for_refund(page: Page, chat: Chat) -> None:
    chat.start()
    page.goto(chat.url)
    say(page, "Please refund my kettle")
    expect(page.locator(".card")).to_contain_text("A1")


def begin_reply(page: Page, chat: Chat, model: HeldModel) -> None:
    chat.start(model.url)
    page.goto(chat.url)
    say(page, "Hello")
    model.say("Good ")
    expect(page.locator(".assistant")).to_have_text("Good")


def test_words_show_before_the_model_has_finished(page: Page, chat: Chat, model: HeldModel) -> None:
    begin_reply(page, chat, model)
    expect(button(page, "Send")).to_be_disabled()
    model.say("day,\n\ndata: ")
    expect(page.locator(".assistant")).to_have_text("Good day, data:")
    model.finish("Ada.")
    expect_replies(page, ["Good day, data: Ada."])


def test_an_approval_outlives_the_server_and_pays_once(page: Page, chat: Chat) -> None:
    ask_for_refund(page, chat)
    chat.kill()
    chat.start()
    assert chat.payments() == []
    other = page.context.new_page()
    other.goto(chat.url)
    other.get_by_role("link", name="needs approval").click()
    expect(other.locator(".user")).to_have_text("Please refund my kettle")
    button(other, "Approve").click()
    expect_replies(other, ["Done: 3900 cents were paid back for the kettle."])

    # The first tab still shows the buttons.
    button(page, "Approve").click()
    expect(page.get_by_role("alert")).to_contain_text("question")
    expect(page.locator(".assistant")).to_have_text(["Done: 3900 cents were paid back for the kettle."])
    assert chat.payments() == ["A1"]


def test_a_rejected_refund_is_not_paid(page: Page, chat: Chat) -> None:
    ask_for_refund(page, chat)
    button(page, "Reject").click()
    expect(button(page, "Send")).to_be_enabled()
    expect(page.locator(".assistant")).to_contain_text("Sorry")
    expect(page.locator(".card")).to_have_count(0)
    assert chat.payments() == []


def test_a_closed_tab_stops_the_model_and_the_chat_goes_on(page: Page, chat: Chat, model: HeldModel) -> None:
    begin_reply(page, chat, model)
    other = page.context.new_page()
    other.goto(page.url)
    expect(other.get_by_text("A reply is on its way")).to_be_visible()
    page.close()
    assert model.hung_up.wait(60)
    expect(button(other, "Continue")).to_be_visible()
    # Given up at once, and not left to its lease, which would read as abandoned.
    assert [thread["status"] for thread in other.request.get(f"{chat.url}/threads").json()] == ["paused"]

    say(other, "Are you there?")
    model.finish("Yes.")
    expect_replies(other, ["Yes."])
    expect(other.locator(".user")).to_have_text(["Hello", "Are you there?"])


def test_a_reply_that_a_crash_cut_off_can_be_continued(page: Page, chat: Chat, model: HeldModel) -> None:
    begin_reply(page, chat, model)
    chat.kill()
    expect(page.get_by_role("alert")).to_contain_text("server")
    say(page, "Anybody?")
    expect(page.get_by_label("Message")).to_have_value("Anybody?")
    assert model.hung_up.wait(60)
    chat.start(model.url)
    page.reload()
    button(page, "Continue").click()
    model.finish("Good evening.")
    expect_replies(page, ["Good evening."])


def test_markup_stays_text_in_messages_and_names(page: Page, chat: Chat, model: HeldModel) -> None:
    chat.start(model.url)
    page.goto(f"{chat.url}/?thread=<b>a/b%3F%23</b>")
    say(page, MARKUP)
    model.say(MARKUP)
    expect(page.locator(".user, .assistant")).to_have_text([MARKUP, MARKUP])
    model.finish(" ")
    expect_replies(page, [MARKUP])
    page.get_by_role("link", name="<b>a/b?#</b>").click()
    expect(page.locator(".user, .assistant")).to_have_text([MARKUP, MARKUP])
    expect(page.locator("body img, body script, body b")).to_have_count(0)
    expect(page).to_have_title("Support chat")


def test_the_link_opens_the_inspector(page: Page, chat: Chat) -> None:
    ask_for_refund(page, chat)
    with page.context.expect_page() as opened:
        page.get_by_role("link", name="Inspect this chat").click()
    expect(opened.value.locator('svg [data-node="tools"]')).to_be_visible()
    expect(opened.value.locator("body")).to_contain_text("Refund the kettle (order A1)", use_inner_text=True)


def test_another_site_can_neither_post_nor_frame_it(page: Page, chat: Chat, model: HeldModel) -> None:
    ask_for_refund(page, chat)
    thread = f"{chat.url}/threads/{page.request.get(f'{chat.url}/threads').json()[0]['id']}"
    before = page.request.get(thread).json()
    answer = {"id": before["questions"][0]["id"], "value": {"type": "approve"}}
    page.goto(model.url)
    with page.expect_response(f"{thread}/resume") as posted:
        page.evaluate("url => void fetch(url, { method: 'POST', mode: 'no-cors' })", f"{thread}/resume")
    assert posted.value.status == 403
    for origin in [model.url, "null"]:
        assert page.request.post(f"{thread}/answer", data=answer, headers={"origin": origin}).status == 403
    assert page.request.get(chat.url).headers["x-frame-options"] == "DENY"

    connection = HTTPConnection("127.0.0.1", chat.port)
    connection.request("GET", "/threads", headers={"host": f"shop.example:{chat.port}"})
    assert connection.getresponse().status == 403
    connection.close()
    assert (page.request.get(thread).json(), chat.payments()) == (before, [])


def test_bad_requests_say_why_and_change_nothing(page: Page, chat: Chat) -> None:
    ask_for_refund(page, chat)
    [listed] = page.request.get(f"{chat.url}/threads").json()
    thread = f"{chat.url}/threads/{listed['id']}"
    [question] = page.request.get(thread).json()["questions"]
    assert (listed["status"], question["path"], question["value"]["name"]) == ("waiting", ["tools"], "refund")

    assert page.request.post(f"{thread}/say", data={"text": " "}).status == 400
    assert page.request.post(f"{thread}/answer", data={"id": question["id"]}).status == 422
    unfit = page.request.post(f"{thread}/answer", data={"id": question["id"], "value": {"type": "maybe"}})
    assert "maybe" in unfit.text() and '"error"' in unfit.text()
    assert page.request.get(f"{chat.url}/threads/{'x' * 600}").status == 400
    assert page.request.get(f"{chat.url}/threads/unknown/inspect").status == 404
    assert page.request.get(f"{chat.url}/threads").json() == [listed]
