"""The lists of the server's page, and whose things it shows."""

from concurrent.futures import ThreadPoolExecutor

from playwright.sync_api import Locator, Page, expect

from ui_server import Served, button, cards, expect_status, replies, say


def names(page: Page) -> Locator:
    return page.locator("#threads .name")


def test_threads_are_listed_by_first_message_time_and_status(page: Page, served: Served) -> None:
    first = served.run("shop", {"messages": [["system", "Be brief"], ["user", "My  kettle\nleaks"]]})
    served.run("shop", {"messages": "refund lamp"})
    served.run("chat", {"messages": "Of another graph"})
    page.goto(served.link("shop"))
    expect(names(page)).to_have_text(["refund lamp", "My kettle leaks"])
    expect(page.locator("#threads .badge")).to_have_text(["waiting", "done"])
    expect(page.locator("#threads time")).to_contain_text([":", ":"])

    served.run("shop", {"messages": "It still does"}, first)
    expect(names(page)).to_have_text(["My kettle leaks", "refund lamp"])
    search = page.get_by_label("Search threads")
    for words, found in [("LEAKS my", ["My kettle leaks"]), ("piano", []), (first, ["My kettle leaks"])]:
        search.fill(words)
        expect(names(page)).to_have_text(found)
    search.fill("")
    page.get_by_label("Status").select_option("Waiting")
    expect(names(page)).to_have_text(["refund lamp"])


def test_a_long_list_is_paged_and_searched_to_its_end(page: Page, served: Served) -> None:
    served.run("chat", {"messages": "The needle"})
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda number: served.run("chat", {"messages": f"Hay {number}"}), range(1100)))
    page.goto(served.link("chat"))
    expect(names(page)).to_have_count(50)
    newest = names(page).all_inner_texts()
    button(page, "Older").click()
    expect(names(page).first).not_to_have_text(newest[0])
    assert not set(newest) & set(names(page).all_inner_texts())
    button(page, "Newer").click()
    expect(names(page)).to_have_text(newest)
    page.get_by_label("Search threads").fill("needle")
    expect(names(page)).to_have_text(["The needle"])


def guard(served: Served) -> None:
    served.kill()
    served.start("guarded")


def test_a_guarded_page_asks_for_a_key_and_shows_only_that_users_things(page: Page, served: Served) -> None:
    guard(served)
    hers = served.run("shop", {"messages": "refund kettle"}, key="key-of-ada")
    served.run("shop", {"messages": "refund piano"}, key="key-of-bo")
    response = page.goto(served.link("shop", hers).replace("/ui?", "/ui/?"))
    assert response and response.status == 401
    for key in ("a guess", "key-of-bo"):
        expect(page.get_by_role("dialog")).to_contain_text("the key is not known")
        with page.expect_event("load"):
            page.get_by_label("Key").fill(key)
            page.keyboard.press("Enter")
    expect(page.locator("main")).to_contain_text("There is no such thread")
    page.get_by_role("link", name="Inbox").click()
    expect(cards(page)).to_contain_text(["piano"])
    expect(names(page)).to_have_text(["refund piano"])
    button(page, "Approve").click()
    expect(page.locator("#threads .badge")).to_have_text("done")
    assert served.payments() == ["piano 1005"]


def test_a_cookie_needs_no_sign_in_and_errors_stay_in_the_log(page: Page, served: Served) -> None:
    guard(served)
    page.context.add_cookies([{"name": "key", "value": "key-of-ada", "url": served.url}])
    page.goto(served.link("shop"))
    say(page, "Hello")
    expect(replies(page)).to_have_text("Hello")
    page.goto(served.link("order", served.run("order", {"item": "trouble"}, key="key-of-ada")))
    expect_status(page, "failed")
    expect(page.locator("#step .card.bad")).to_have_text("confirmfailed")
    expect(page.locator("body")).not_to_contain_text("secret")
