"""Times the server's page on a long thread and a long list. `benches/ui` runs it."""

import statistics
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from playwright.sync_api import Page

from chat_servers import HeldModel
from chromium import launched
from ui_server import Served, button, message_box

SIZE = 10_000
ROUNDS = 5


def wait_for(page: Page, selector: str, text: str) -> None:
    """Looks at every frame, where Playwright's own waits would soon look only twice a second."""
    look = """([selector, text]) => new Promise(function look(resolve) {
      const isThere = [...document.querySelectorAll(selector)].some((part) => part.textContent.includes(text));
      requestAnimationFrame(() => (isThere ? resolve() : look(resolve)));
    })"""
    page.evaluate(look, [selector, text])


def report(name: str, work: Callable[[int], None], prepare: Callable[[], object] = lambda: None) -> None:
    times = []
    for place in range(ROUNDS):
        prepare()
        began = time.perf_counter()
        work(place)
        times.append((time.perf_counter() - began) * 1000)
    print(f"| {name} | {statistics.median(times):.0f} |", flush=True)


def measure_thread(page: Page, served: Served) -> None:
    thread = served.run("monologue", {"wanted": SIZE}, config={"recursion_limit": 2 * SIZE})

    def open_thread(_: int = 0) -> None:
        page.goto(served.link("monologue", thread))
        wait_for(page, ".conversation", f"reply {SIZE} ")

    def choose(place: int) -> None:
        page.locator("#timeline").press("ArrowUp")
        wait_for(page, "#step", f"reply {SIZE - place - 1} ")

    def find(_: int) -> None:
        page.get_by_label("Find in steps").fill(f"reply {SIZE - 1} ")
        page.keyboard.press("Enter")
        wait_for(page, "#step", f"reply {SIZE - 1} ")

    def send(place: int) -> None:
        message_box(page).fill("More")
        page.keyboard.press("Enter")
        wait_for(page, "#step", f"reply {SIZE + place + 1} ")

    report("Open a thread of 10,000 steps", open_thread)
    report("Choose another step", choose)
    report("The first search through all its steps", find, open_thread)
    report("Send a message, until the reply is shown", send, lambda: wait_for(page, "#standing", "done"))


def measure_list(page: Page, served: Served) -> None:
    served.run("chat", {"messages": "The needle"})
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda number: served.run("chat", {"messages": f"Hay {number}"}), range(SIZE - 1)))

    def open_list(_: int = 0) -> None:
        page.goto(served.link("chat"))
        wait_for(page, "#threads", "Older")

    def turn(_: int) -> None:
        button(page, "Older").press("Enter")
        wait_for(page, ".pager", "NewerOlder")

    def search(_: int) -> None:
        page.get_by_label("Search threads").fill("needle")
        wait_for(page, "#threads", "The needle")

    report("Open a list of 10,000 threads", open_list)
    report("Turn its page", turn)
    report("Search it to its end", search, open_list)


with launched() as browser, tempfile.TemporaryDirectory() as data:
    server = Served(Path(data), HeldModel().url)
    server.start()
    try:
        print("| Work | ms |\n|---|---|")
        tab = browser.new_page(viewport={"width": 1280, "height": 760})
        measure_thread(tab, server)
        measure_list(tab, server)
    finally:
        server.kill()
