"""Text from a thread: Markdown is shown, and nothing runs or is fetched."""

import random

from playwright.sync_api import Page, expect

from ui_server import Served, button, cards, replies, said

MARKUP = '</script><script>window.ran=1</script><img/src="pixel.png"onerror="window.ran=1">'

MARKDOWN = [
    ("# A *b*", "<h4>A <em>b</em></h4>"),
    ("a **b *c* d** `<e>` ~~f~~", "<p>a <strong>b <em>c</em> d</strong> <code>&lt;e&gt;</code> <del>f</del></p>"),
    ("2 * 3 * 4 and snake_case_name \\*a\\*", "<p>2 * 3 * 4 and snake_case_name *a*</p>"),
    ("```rust\r\nlet a = *b*;\r\n\r\n```\r\nc", '<pre tabindex="0"><code>let a = *b*;\n</code></pre><p>c</p>'),
    ("```\nnot closed", '<pre tabindex="0"><code>not closed</code></pre>'),
    ("3. a\n\n   - b\n4. c", '<ol start="3"><li><p>a</p><ul><li><p>b</p></li></ul></li><li><p>c</p></li></ol>'),
    ("> a\n> b\n\n---", "<blockquote><p>a\nb</p></blockquote><hr>"),
    (
        "|a|b|\n|-|:-:|\n|1\\|2|3|",
        '<table tabindex="0"><thead><tr><th>a</th><th>b</th></tr></thead>'
        "<tbody><tr><td>1|2</td><td>3</td></tr></tbody></table>",
    ),
    ("[a](javascript:alert(1)) [b](/ui) <b>c</b>", "<p>[a](javascript:alert(1)) [b](/ui) &lt;b&gt;c&lt;/b&gt;</p>"),
]


def show_replies(page: Page, served: Served, texts: list[str]) -> None:
    messages = [["assistant", text] for text in texts]
    page.goto(served.link("chat", served.run("chat", {"messages": messages})))
    expect(replies(page)).to_have_count(len(texts) + 1)


def test_markdown_is_shown(page: Page, served: Served) -> None:
    links = "See https://example.com/a_b_c. Or [this](https://example.com/x_(y)) ![cat](https://example.com/cat.png)"
    show_replies(page, served, [text for text, _ in MARKDOWN] + [links])
    shown = replies(page).evaluate_all("all => all.map((reply) => reply.innerHTML)")
    assert shown[: len(MARKDOWN)] == [html for _, html in MARKDOWN]
    anchors = replies(page).nth(len(MARKDOWN)).get_by_role("link")
    expect(anchors).to_have_text(["https://example.com/a_b_c", "this", "Image, not loaded: cat"])
    expect(anchors.nth(1)).to_have_attribute("href", "https://example.com/x_(y)")
    expect(anchors.nth(1)).to_have_attribute("rel", "noopener noreferrer")


def test_no_markdown_loses_a_word_or_stops_the_page(page: Page, served: Served) -> None:
    seeded = random.Random(19)
    marks = ["*", "**", "_", "`", "~~", "[", "]", ">", "- ", "1. ", "# ", "|", "-|-", "\n", "\n\n", "  ", "\\", "\t"]
    texts = ["".join(seeded.choice([*marks, "word"]) for _ in range(400)) for _ in range(35)]
    texts += [mark * 20_000 + "word" for mark in ("> ", "- ", "*a ", "**a ", "[", "[a](", "`", " ", "|", "_a ")]
    # A fence's first line names a language, and is not shown.
    texts = [text.replace("``", "` `").replace("~~~", "~ ~") for text in texts]
    show_replies(page, served, texts)
    shown = replies(page).all_text_contents()
    assert [text.count("word") for text in shown[:-1]] == [text.count("word") for text in texts]


def test_markup_stays_text_in_every_view(page: Page, served: Served) -> None:
    requests: list[str] = []
    page.on("request", lambda request: requests.append(request.url))
    thread = served.run("shop", {"messages": MARKUP})
    served.run("shop", {"messages": f"refund {MARKUP}"}, thread)
    page.goto(served.link("shop", thread))
    for view in (said(page).first, replies(page), cards(page), page.locator("h1"), page.locator("#threads")):
        expect(view).to_contain_text(MARKUP)
    button(page, "Edit").click()
    expect(page.get_by_label("item")).to_have_value(MARKUP)
    for place in range(page.locator("#timeline").get_by_role("option").count()):
        page.locator(f"#row-{place}").click()
        page.eval_on_selector_all("details", "all => all.forEach((details) => (details.open = true))")
    page.get_by_role("link", name="Inbox").click()
    expect(page.locator(".source")).to_contain_text(MARKUP)
    assert page.evaluate("window.ran") is None
    assert [url for url in requests if not url.startswith(f"{served.url}/ui")] == []
    expect(page.locator("body img, body script")).to_have_count(0)


def test_the_policy_forbids_frames_and_markup(page: Page, served: Served) -> None:
    response = page.goto(served.link("shop"))
    assert response and "frame-ancestors 'none'" in response.headers["content-security-policy"]
    assert page.evaluate("() => { try { document.body.innerHTML = '<b>' } catch ({ name }) { return name } }")
