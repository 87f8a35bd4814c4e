"""An example that serves the support agent, as a process, and a model whose words a test hands out one by one."""

import json
import os
import queue
import select
import signal
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

from chromium import BINARIES


class Chat:
    """The server, with its data in one folder. After a restart it has the same address."""

    def __init__(self, data: Path, example: str = "web_chat") -> None:
        self.data = data
        self.example = example
        self.port = 0
        self.url = ""
        self.process: subprocess.Popen[str] | None = None

    def start(self, model_url: str | None = None) -> None:
        """Without a URL it uses its script, whatever model the environment names."""
        ours = ("MODEL", "OPENAI_", "ANTHROPIC_")
        variables = {name: text for name, text in os.environ.items() if not name.startswith(ours)}
        if model_url:
            variables |= {"OPENAI_MODEL": "held", "OPENAI_BASE_URL": model_url}
        command = [str(BINARIES / self.example), "--data", str(self.data), "--port", str(self.port)]
        self.process = subprocess.Popen(command, env=variables, stdout=subprocess.PIPE, text=True)
        assert self.process.stdout
        with self.process.stdout as printed:
            self.url = printed.readline().removeprefix("Open ").strip()
        assert self.url.startswith("http://127.0.0.1:")
        self.port = urlsplit(self.url).port or 0

    def kill(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()

    def interrupt(self) -> int:
        """Presses Ctrl-C, and returns the exit code."""
        assert self.process
        self.process.send_signal(signal.SIGINT)
        return self.process.wait(60)

    def payments(self) -> list[str]:
        return sorted(receipt.name for receipt in (self.data / "payments").iterdir())


class HeldModel(ThreadingHTTPServer):
    """Speaks OpenAI's streaming format. It also serves an empty page, to stand for another site."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.words: queue.Queue[str | None] = queue.Queue()
        self.hung_up = threading.Event()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def say(self, words: str) -> None:
        self.words.put(words)

    def finish(self, words: str) -> None:
        self.words.put(words)
        self.words.put(None)


class Handler(BaseHTTPRequestHandler):
    server: HeldModel

    def do_GET(self) -> None:
        self.begin("text/html")

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["content-length"]))
        self.begin("text/event-stream")
        # The client has sent all that it has, so the socket is readable only once it is closed.
        while not select.select([self.connection], [], [], 0)[0]:
            try:
                words = self.server.words.get(timeout=0.02)
            except queue.Empty:
                continue
            choice = {"index": 0, "delta": {"content": words}, "finish_reason": None if words else "stop"}
            self.wfile.write(f"data: {json.dumps({'choices': [choice]})}\n\n".encode())
            if words is None:
                self.wfile.write(b"data: [DONE]\n\n")
                return
        self.server.hung_up.set()

    def begin(self, content_type: str) -> None:
        self.send_response(200)
        self.send_header("content-type", content_type)
        self.end_headers()
