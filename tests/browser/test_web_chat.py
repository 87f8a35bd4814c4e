"""The `web_chat` example, as a customer uses it: messages, replies, the list of chats, and what it refuses."""

import shutil
from http.client import HTTPConnection

from playwright.sync_api import Page, expect

from chat_page import (
    KETTLE,
    PAID,
    ask_for_refund,
    begin_reply,
    button,
    expect_replies,
    open_again,
    say,
    stop_polling,
    thread_url,
)
from chat_servers import Chat, HeldModel

MARKUP = '<img src=x onerror="document.title=1"><script>document.title=2</script> &amp; </div>größe'


def test_words_show_before_the_model_has_finished(page: Page, chat: Chat, model: HeldModel) -> None:
    begin_reply(page, chat, model)
    expect(button(page, "Send")).to_be_disabled()
    model.say("day,\n\ndata: ")
    expect(page.locator(".assistant")).to_have_text("Good day, data:")
    model.finish("Ada.")
    expect_replies(page, ["Good day, data: Ada."])


def test_the_whole_transcript_stays_after_a_summary(page: Page, chat: Chat) -> None:
    ask_for_refund(page, chat)
    button(page, "Approve").click()
    replies = [PAID]
    for _ in range(4):
        expect_replies(page, replies)
        say(page, "What did I order?")
        replies.append("Your orders: kettle, lamp.")
    expect_replies(page, replies)
    assert "stategraph.summary" in page.request.get(thread_url(page, chat)).text()
    page.reload()
    expect_replies(page, replies)
    expect(page.locator(".user")).to_have_text(["Please refund my kettle"] + ["What did I order?"] * 4)


def test_a_slow_model_shows_a_sign_and_can_be_stopped(page: Page, chat: Chat, model: HeldModel) -> None:
    chat.start(model.url)
    page.goto(chat.url)
    say(page, "Hello")
    expect(page.get_by_text("A reply is on its way")).to_be_visible()
    model.say("Good ")
    expect(page.locator(".assistant")).to_have_text("Good")
    button(page, "Stop").click()
    assert model.hung_up.wait(60)
    expect(button(page, "Continue")).to_be_visible()
    expect(page.get_by_text("A reply is on its way")).to_be_hidden()
    expect(button(page, "Stop")).to_be_hidden()
    expect(page.get_by_role("alert")).to_be_empty()

    say(page, "Are you there?")
    model.finish("Yes.")
    expect_replies(page, ["Yes."])
    expect(page.locator(".card")).to_have_count(0)


def test_ctrl_c_ends_the_server_in_the_middle_of_a_reply(page: Page, chat: Chat, model: HeldModel) -> None:
    begin_reply(page, chat, model)
    assert chat.interrupt() == 0
    assert model.hung_up.wait(60)
    chat.start(model.url)
    assert page.request.get(thread_url(page, chat)).json()["status"] == "paused"
    button(page, "Continue").click()
    model.finish("Good evening.")
    expect_replies(page, ["Good evening."])


def test_a_message_that_was_not_sent_does_not_look_sent(page: Page, chat: Chat, model: HeldModel) -> None:
    chat.start(model.url)
    page.goto(chat.url)
    expect(button(page, "Send")).to_be_enabled()
    chat.kill()
    with page.expect_event("requestfailed", lambda request: request.method == "POST"):
        say(page, "Hello")
    expect(page.get_by_role("alert")).to_have_text("The server cannot be reached.")
    expect(button(page, "Send")).to_be_enabled()
    expect(page.locator(".user")).to_have_count(0)
    expect(page.get_by_label("Message")).to_have_value("Hello")

    chat.start(model.url)
    expect(page.get_by_role("alert")).to_be_empty()
    button(page, "Send").click()
    # It looks sent as soon as it is stored, before the model has said a word.
    expect(page.locator(".user")).to_have_text("Hello")
    expect(page.get_by_label("Message")).to_have_value("")


def test_a_stale_tab_cannot_queue_a_message_behind_a_reply(page: Page, chat: Chat, model: HeldModel) -> None:
    begin_reply(page, chat, model)
    model.finish("day.")
    expect_replies(page, ["Good day."])
    stale = open_again(page)
    expect_replies(stale, ["Good day."])
    stop_polling(stale)
    say(page, "One")
    expect(page.locator(".user")).to_have_text(["Hello", "One"])
    say(stale, "Two")
    expect(stale.get_by_role("status")).to_contain_text("not sent")
    expect(stale.get_by_label("Message")).to_have_value("Two")
    expect(stale.locator(".user")).to_have_text(["Hello", "One"])


def test_the_list_shows_chats_by_their_first_message(page: Page, chat: Chat) -> None:
    chat.start()
    for first in ["Hello", "ß" * 100]:
        page.goto(chat.url)
        say(page, first)
        expect(page.locator(".assistant")).to_have_count(1)
        say(page, "And again")
        expect(page.locator(".assistant")).to_have_count(2)
        expect(button(page, "Send")).to_be_enabled()
    expect(page.locator("#threads a")).to_have_text(["ß" * 80, "Hello"])
    page.get_by_role("link", name="Hello").click()
    expect(page.locator(".user")).to_have_text(["Hello", "And again"])


def test_an_open_page_forgets_a_chat_that_the_server_has_lost(page: Page, chat: Chat) -> None:
    ask_for_refund(page, chat)
    chat.kill()
    shutil.rmtree(chat.data)
    chat.start()
    expect(page.locator(".user, .card, #threads a")).to_have_count(0)


def test_a_long_reply_is_followed_until_the_reader_scrolls_up(page: Page, chat: Chat, model: HeldModel) -> None:
    begin_reply(page, chat, model)
    log = page.get_by_role("log")
    model.say("line\n" * 100 + "one")
    expect(log).to_contain_text("one")
    assert log.evaluate("log => log.scrollTop > 0 && log.scrollHeight - log.scrollTop - log.clientHeight < 2")

    log.evaluate("log => { log.scrollTop = 200 }")
    model.say("line\n" * 10 + "two")
    expect(log).to_contain_text("two")
    assert log.evaluate("log => log.scrollTop") == 200
    model.finish(".")
    expect(button(page, "Send")).to_be_enabled()
    assert log.evaluate("log => log.scrollTop") == 200


def test_a_closed_tab_stops_the_model_and_the_chat_goes_on(page: Page, chat: Chat, model: HeldModel) -> None:
    begin_reply(page, chat, model)
    other = open_again(page)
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
    with page.expect_event("requestfailed", lambda request: request.post_data == '{"text":"Anybody?"}'):
        say(page, "Anybody?")
    expect(page.get_by_label("Message")).to_have_value("Anybody?")
    assert model.hung_up.wait(60)
    chat.start(model.url)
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
    page.get_by_role("link", name=MARKUP[:40]).click()
    expect(page.locator(".user, .assistant")).to_have_text([MARKUP, MARKUP])
    expect(page.locator("body img, body script, body b")).to_have_count(0)
    expect(page).to_have_title("Support chat")


def test_the_link_opens_the_inspector(page: Page, chat: Chat) -> None:
    ask_for_refund(page, chat)
    with page.context.expect_page() as opened:
        page.get_by_role("link", name="Inspect this chat").click()
    expect(opened.value.locator('svg [data-node="tools"]')).to_be_visible()
    expect(opened.value.locator("body")).to_contain_text(KETTLE, use_inner_text=True)


def test_another_site_can_neither_post_nor_frame_it(page: Page, chat: Chat, model: HeldModel) -> None:
    ask_for_refund(page, chat)
    thread = thread_url(page, chat)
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
