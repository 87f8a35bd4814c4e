"""`stategraph-server` with its page, as a process, and what a user does on that page."""

import json
import os
import subprocess
import urllib.request
import uuid
from pathlib import Path
from typing import Any

from playwright.sync_api import Locator, Page, expect

from chromium import BINARIES


class Served:
    """The graphs of `tests/server/src/pages`. After a restart the server has the same address."""

    def __init__(self, data: Path, model_url: str) -> None:
        self.data = data
        self.model_url = model_url
        self.port = 0
        self.url = ""
        self.process: subprocess.Popen[str] | None = None

    def start(self, *flags: str) -> None:
        variables = {name: text for name, text in os.environ.items() if not name.startswith("OPENAI_")}
        variables |= {"OPENAI_MODEL": "held", "OPENAI_BASE_URL": self.model_url}
        command = [str(BINARIES / "serve-pages"), str(self.port), str(self.data), *flags]
        self.process = subprocess.Popen(command, env=variables, stdout=subprocess.PIPE, text=True)
        assert self.process.stdout
        with self.process.stdout as printed:
            self.url = printed.readline().strip()
        self.port = int(self.url.removeprefix("http://127.0.0.1:").partition("/")[0])

    def kill(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()

    def payments(self) -> list[str]:
        path = self.data / "payments"
        return path.read_text(encoding="utf-8").splitlines() if path.exists() else []

    def call(self, path: str, body: object = None, key: str = "") -> Any:  # noqa: ANN401
        """A request of the protocol, as another client would make it."""
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(self.url + path, data, {"x-api-key": key})
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
            return json.load(response)

    def run(self, graph: str, given: object, thread: str = "", key: str = "", **options: object) -> str:
        """Runs the graph until it ends or asks, and returns the thread's id."""
        thread = thread or str(uuid.uuid4())
        body = {"assistant_id": graph, "input": given, "if_not_exists": "create", **options}
        self.call(f"/threads/{thread}/runs/wait", body, key)
        return thread

    def link(self, graph: str, thread: str = "") -> str:
        return f"{self.url}/ui?graph={graph}" + (f"&thread={thread}" if thread else "")


def button(within: Page | Locator, name: str) -> Locator:
    return within.get_by_role("button", name=name, exact=True)


def message_box(page: Page) -> Locator:
    return page.get_by_label("Message", exact=True)


def say(page: Page, text: str) -> None:
    message_box(page).fill(text)
    button(page, "Send").click()


def said(page: Page) -> Locator:
    return page.locator(".conversation .user > p")


def replies(page: Page) -> Locator:
    return page.locator(".conversation .markdown")


def cards(page: Page) -> Locator:
    return page.locator(".question")


def expect_status(page: Page, word: str) -> None:
    expect(page.locator("#standing")).to_have_text(word)


def ask_for_refund(page: Page, served: Served, *items: str, graph: str = "shop") -> None:
    page.goto(served.link(graph))
    say(page, f"refund {' '.join(items)}")
    expect(cards(page).locator(".asked")).to_contain_text(items)
    expect_status(page, "waiting")
