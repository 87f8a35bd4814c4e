"""The inspector, on the threads of `tests/integration/inspector`."""

import json
import re
from typing import Literal

import pytest
from playwright.sync_api import Locator, Page, expect

from access import faint_texts
from chromium import FILES
from ui_server import Served

MARKUP = '</script><!--<script>window.ran=1</script><img src="pixel.png" onerror="window.ran=1">'


def show(page: Page, name: str) -> None:
    page.goto((FILES / f"{name}.html").as_uri())


def row(page: Page, text: str) -> Locator:
    return page.get_by_role("option").filter(has_text=text)


def chosen(page: Page) -> Locator:
    return page.get_by_role("option", selected=True)


def nodes(page: Page, mark: str) -> set[str]:
    return set(page.eval_on_selector_all(f"#graph .{mark}[data-node]", "all => all.map((part) => part.dataset.node)"))


def links(page: Page) -> set[str]:
    ends = "all => all.map(({ dataset }) => `${dataset.from} > ${dataset.to}`)"
    return set(page.eval_on_selector_all("#graph .link.taken", ends))


def test_it_opens_at_the_question_inside_the_subgraph(page: Page) -> None:
    show(page, "waiting")
    expect(page.locator("header")).to_contain_text("Desk / ada")
    expect(page.locator("#status")).to_have_text("waiting")
    expect(page.locator("#reason")).to_have_text("for an answer")
    expect(page.locator("#jumps button")).to_have_text(["1 open question", "1 fork"])
    expect(page.locator("#step .card.warn")).to_contain_text(["A-1042"])
    assert nodes(page, "current") == {"support/tools"}


def test_the_conversation_is_that_of_the_chosen_branch(page: Page) -> None:
    show(page, "waiting")
    messages = page.locator("#panel .message")
    expect(messages).to_contain_text(["Hello", "How can I help?", "kettle leaks", "find_order", "3900", "refund"])
    expect(page.locator("#panel")).not_to_contain_text("descaling")
    row(page, "descaling").first.click()
    expect(messages).to_have_count(4)
    expect(messages.last).to_contain_text("this step")


def test_choosing_a_step_marks_its_nodes_and_the_path_to_it(page: Page) -> None:
    show(page, "waiting")
    row(page, "greet").click()
    assert nodes(page, "current") == {"greet"}
    assert links(page) == {"START > triage", "triage > greet", "greet > END"}
    expect(page.locator("#step")).to_contain_text("How can I help?")

    row(page, "find_order()").click()
    assert nodes(page, "current") == {"support/model"}
    assert links(page) == {
        "START > triage",
        "triage > support",
        "support/START > support/before_model",
        "support/before_model > support/model",
        "support/model > support/tools",
    }
    page.locator('[data-node="triage"]').click()
    expect(chosen(page)).to_contain_text("triage")


def test_a_fork_says_where_it_is_from_and_leads_back_there(page: Page) -> None:
    show(page, "waiting")
    page.get_by_role("button", name="1 fork").click()
    origin = chosen(page).locator(".branch").inner_text().removeprefix("from ")
    expect(page.locator(".fork")).to_have_count(1)
    page.locator("#timeline").press("ArrowLeft")
    expect(chosen(page).locator(".number, .title")).to_have_text([origin, "triage"])


def test_an_error_and_an_answer_stay_in_the_history(page: Page) -> None:
    show(page, "failed")
    expect(page.locator("#status")).to_have_text("failed")
    expect(page.locator("#reason")).to_have_text("with an error")
    expect(page.locator("#reason")).to_have_attribute("title", re.compile("script"))
    expect(page.locator("#step .card.bad")).to_contain_text("script")
    assert nodes(page, "current") == {"support/model"}

    show(page, "moved_on")
    expect(page.locator("#status")).to_have_text("done")
    row(page, "asked").click()
    expect(page.locator("#step")).to_contain_text("approve")
    page.get_by_role("button", name="1 error").click()
    expect(chosen(page)).to_contain_text("failed")


@pytest.mark.parametrize("name", ["ledger", "pruned"])
def test_the_state_after_each_step_is_the_one_that_the_library_loads(page: Page, name: str) -> None:
    expected = json.loads((FILES / f"{name}.json").read_text(encoding="utf-8"))
    assert len(expected) > 30
    show(page, name)
    assert ("pruned" in page.locator("#summary").inner_text()) == (name == "pruned")
    page.get_by_role("tab", name="State").click()
    shown = page.evaluate(
        """(ids) => ids.map((id) => {
          history.replaceState(null, "", `#${id}`);
          dispatchEvent(new HashChangeEvent("hashchange"));
          document.querySelector("#panel > button").click();
          return document.querySelector("#panel pre").textContent;
        })""",
        [checkpoint for checkpoint, _ in expected],
    )
    for (checkpoint, state), text in zip(expected, shown, strict=True):
        assert json.loads(text) == state, f"checkpoint {checkpoint}"


def test_a_join_is_taken_once_all_its_sources_have_run(page: Page) -> None:
    show(page, "ledger")
    page.keyboard.press("Home")
    assert links(page) == {"START > left", "START > right"}
    page.keyboard.press("ArrowDown")
    assert nodes(page, "current") == {"left", "right"}
    assert {"left > audit", "right > audit", "left right > audit"} < links(page)


def test_workers_show_their_payloads_and_their_own_states(page: Page) -> None:
    show(page, "mill")
    expect(page.locator("#step .card.bad")).to_contain_text("The step was refused")
    page.keyboard.press("Home")
    expect(page.locator("#step .next .entry")).to_have_text(["sent to grind{grain: 10}", "sent to grind{grain: 20}"])
    page.keyboard.press("ArrowDown")
    expect(chosen(page).locator(".title")).to_have_text("grind \u00d72")
    expect(page.locator(".field")).to_have_text(["sacks[10, 20]", "flour30"])
    row(page, "crush").filter(has_text="task 1").first.click()
    assert nodes(page, "current") == {"grind/crush"}
    expect(page.locator("#step")).to_contain_text('weigh"20 kg"')
    expect(page.locator(".field")).to_contain_text(["grain20", "roundsunknown", "labelits default"])


def test_a_thread_is_shown_as_it_was_stored_after_its_graph_changed(page: Page) -> None:
    show(page, "field_added")
    expect(page.locator(".field")).to_have_text(["sacks[200, 100]", "flour31", 'owner"Ada"'])
    row(page, "grind").first.click()
    expect(page.locator(".field")).to_have_text(["sacks[10, 20]", "flour30"])

    show(page, "reducer_gone")
    row(page, "grind").first.click()
    expect(page.locator(".field")).to_contain_text(["sacks[10, 20]", "flourunknown"])


def test_markup_stays_text_and_nothing_is_fetched(page: Page) -> None:
    requests: list[str] = []
    page.on("request", lambda request: requests.append(request.url))
    show(page, "markup")
    expect(page.locator("h1")).to_contain_text(MARKUP)
    expect(page.locator("#panel .message").last).to_contain_text(MARKUP)
    expect(page.locator("#panel")).to_contain_text("Image, not loaded: pixel.png")
    expect(page.locator("#panel img")).to_have_js_property("naturalWidth", 1)
    for tab in ("Conversation", "State"):
        page.get_by_role("tab", name=tab).click()
        for place in range(page.get_by_role("option").count()):
            page.locator(f"#row-{place}").click()
            page.eval_on_selector_all("details", "all => all.forEach((details) => (details.open = true))")
    assert page.evaluate("window.ran") is None
    assert [url for url in requests if not url.startswith("data:")] == [page.url.partition("#")[0]]


def test_the_policy_would_stop_a_request(page: Page) -> None:
    # A context of its own, since the usual one fails a test in which the policy acts.
    assert page.context.browser
    with page.context.browser.new_context() as context:
        bare = context.new_page()
        show(bare, "markup")
        directive = bare.evaluate(
            """() => new Promise((resolve) => {
              document.addEventListener("securitypolicyviolation", (event) => resolve(event.effectiveDirective));
              Object.assign(new Image(), { onload: () => resolve("loaded"), src: "publish.svg" });
            })"""
        )
        assert directive == "img-src"


def test_a_long_thread_builds_only_what_is_in_view(page: Page) -> None:
    show(page, "long")
    expect(chosen(page)).to_contain_text("reply 10000 ")
    page.keyboard.press("/")
    page.keyboard.type("REPLY 7321 ")
    page.keyboard.press("Enter")
    expect(chosen(page)).to_be_in_viewport()
    expect(page.locator("#panel .message").last).to_contain_text("reply 7321 ")
    page.get_by_role("button", name="7,271 earlier").click()
    expect(page.locator("#panel .message").first).to_contain_text("reply 7222 ")
    page.get_by_role("tab", name="State").click()
    expect(page.locator(".field.written")).to_contain_text(["7,321 items", "turns7321"])
    page.locator("#panel summary").click()
    expect(page.get_by_role("button", name="7,221 more")).to_be_attached()
    assert page.locator("*").count() < 1500


def test_the_keyboard_reaches_steps_and_tabs(page: Page) -> None:
    show(page, "waiting")
    for key, title in [("Home", "input"), ("ArrowDown", "triage"), ("End", "tools"), ("ArrowUp", "model")]:
        page.keyboard.press(key)
        expect(chosen(page).locator(".title")).to_have_text(title)
    conversation = page.get_by_role("tab", name="Conversation")
    for _ in range(10):
        if not conversation.evaluate("(tab) => tab === document.activeElement"):
            page.keyboard.press("Tab")
    page.keyboard.press("ArrowRight")
    expect(page.get_by_role("tab", name="State", selected=True)).to_be_focused()
    expect(page.get_by_role("tabpanel")).to_contain_text('topic"orders"')


def test_it_follows_the_theme_and_fits_a_narrow_window(page: Page) -> None:
    show(page, "markup")
    expect(page.locator("body")).to_have_css("background-color", "rgb(255, 255, 255)")
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", "rgb(18, 22, 30)")
    expect(page.locator(".paper")).to_have_css("fill", "rgb(18, 22, 30)")
    for width in (800, 360):
        page.set_viewport_size({"width": width, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_a_preview_does_not_close_what_it_cuts(page: Page) -> None:
    show(page, "waiting")
    page.get_by_role("tab", name="State").click()
    page.locator("#panel summary").first.evaluate("summary => (summary.parentNode.open = true)")
    previews = page.locator("#panel .preview").all_text_contents()
    assert len(previews) > 3
    for preview in previews:
        assert preview.endswith("…") and '""' not in preview and not preview.endswith(("}…", "]…")), preview


def find(page: Page, text: str) -> bool:
    box = page.get_by_label("Find in steps")
    box.fill(text)
    box.press("Enter")
    return box.get_attribute("aria-invalid") == "false"


def test_find_matches_the_words_that_are_shown_and_no_hidden_keys(page: Page) -> None:
    show(page, "waiting")
    for text in ("fork", "input", "waiting", "find_order()", "212 tokens in", "waits for an answer", "KETTLE  LEAKS"):
        assert find(page, text), text
        expect(page.locator(".panes")).to_contain_text(text.split()[0], ignore_case=True)
    for hidden in ("content", "role", "input_tokens", "asked"):
        assert not find(page, hidden), hidden
    show(page, "mill")
    assert find(page, "sent to grind")


def test_arrow_keys_work_after_a_click_in_the_header_or_the_graph(page: Page) -> None:
    show(page, "waiting")
    for clicked in (
        page.locator("h1"),
        page.get_by_role("button", name="1 fork"),
        page.locator('[data-node="triage"]'),
    ):
        clicked.click()
        before = chosen(page).get_attribute("aria-posinset")
        page.keyboard.press("ArrowUp")
        expect(chosen(page)).to_have_attribute("aria-posinset", str(int(before or "") - 1))


def test_the_address_names_the_row_and_follows_the_choice(page: Page) -> None:
    show(page, "waiting")
    row(page, "greet").click()
    number = chosen(page).locator(".number").inner_text()
    expect(page).to_have_url(re.compile(f"html{number}$"))
    row(page, "find_order()").click()
    expect(page).to_have_url(re.compile(r"#\d+\.\d+$"))
    page.reload()
    expect(chosen(page)).to_contain_text("find_order()")
    page.goto((FILES / "waiting.html").as_uri() + number)
    expect(chosen(page).locator(".number, .title")).to_have_text([number, "greet"])


def test_approvals_are_in_the_order_of_their_calls_and_a_summary_hides_no_reply(page: Page, served: Served) -> None:
    # The server's page has the same inspector, and its agent asks and summarizes.
    thread = served.run("shop", {"messages": "The first words"})
    for text in ("two", "three", "four", "five", "refund kettle lamp sofa"):
        served.run("shop", {"messages": text}, thread)
    page.goto(served.link("shop", thread))
    expect(page.locator("#step .card.warn")).to_contain_text(["kettle", "lamp", "sofa"])
    page.get_by_role("tab", name="Conversation").click()
    expect(page.locator("#panel .assistant").first).to_contain_text(re.compile("no longer in the state.*first words"))


@pytest.mark.parametrize("theme", ["light", "dark"])
@pytest.mark.parametrize("name", ["waiting", "failed", "moved_on", "mill"])
def test_every_text_has_enough_contrast(page: Page, name: str, theme: Literal["light", "dark"]) -> None:
    page.emulate_media(color_scheme=theme)
    show(page, name)
    for place in range(page.get_by_role("option").count()):
        page.locator(f"#row-{place}").click()
        assert faint_texts(page) == []


def test_on_a_phone_the_graph_and_the_steps_are_in_the_first_screen(page: Page) -> None:
    page.set_viewport_size({"width": 360, "height": 640})
    show(page, "waiting")
    expect(page.locator("#graph .current")).to_be_in_viewport()
    expect(chosen(page)).to_be_in_viewport()
