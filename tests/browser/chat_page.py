"""What a customer does on the page of `web_chat`."""

from playwright.sync_api import Locator, Page, Route, expect

from chat_servers import Chat, HeldModel

KETTLE = "Refund the kettle (order A1), 3900 cents?"
LAMP = "Refund the lamp (order A2), 2450 cents?"
PAID = "Done: 3900 cents were paid back for the kettle."


def button(within: Page | Locator, name: str) -> Locator:
    return within.get_by_role("button", name=name)


def card(page: Page, text: str) -> Locator:
    return page.locator(".card", has_text=text)


def say(page: Page, text: str) -> None:
    page.get_by_label("Message").fill(text)
    button(page, "Send").click()


def expect_replies(page: Page, replies: list[str]) -> None:
    """Once the run has ended, so these are the stored ones."""
    expect(page.locator(".assistant")).to_have_text(replies)
    expect(button(page, "Send")).to_be_enabled()
    expect(page.locator(".assistant")).to_have_text(replies)
    expect(page.get_by_role("alert")).to_be_empty()


def ask_for_refund(page: Page, chat: Chat, items: str = "my kettle") -> None:
    chat.start()
    page.goto(chat.url)
    say(page, f"Please refund {items}")
    expect(card(page, "A1")).to_be_visible()


def begin_reply(page: Page, chat: Chat, model: HeldModel) -> None:
    chat.start(model.url)
    page.goto(chat.url)
    say(page, "Hello")
    model.say("Good ")
    expect(page.locator(".assistant")).to_have_text("Good")


def open_again(page: Page) -> Page:
    """The same chat in a second tab."""
    other = page.context.new_page()
    other.goto(page.url)
    return other


def thread_url(page: Page, chat: Chat) -> str:
    """The address of the only thread."""
    [thread] = page.request.get(f"{chat.url}/threads").json()
    return f"{chat.url}/threads/{thread['id']}"


def stop_polling(page: Page) -> None:
    """Makes an idle tab stale: its next poll is never answered, so it makes no other."""
    held: list[Route] = []

    def hold_the_first(route: Route) -> None:
        if held:
            route.continue_()
        else:
            held.append(route)

    page.route("**/threads/*", hold_the_first)
    for _ in range(1200):
        if held:
            return
        page.wait_for_timeout(50)
    raise AssertionError("the page does not poll")
